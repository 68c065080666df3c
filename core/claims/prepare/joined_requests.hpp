// Requests that a container has only together with others, as an init container has those of the
// containers after it. Such a request is described with all of those devices, and its edits win
// because the container names it last.
#pragma once

#include <functional>

#include "core/model/claim.hpp"
#include "core/model/claim_devices.hpp"

namespace polydra::core {

/// The claim parameter that lists the other requests. It is the agent's own, and no backend sees
/// it.
inline constexpr const char* with_requests_parameter = "with_requests";
/// Where a device's parameters keep it, apart from any that a backend declares.
inline constexpr const char* with_requests_key = "polydra.dev/with_requests";

/// Whether the scheduler made the request from a container's limits, by the name that it gives
/// those.
bool is_from_limits(const std::string& request);

/// Returns a config with that parameter for each request that no container has alone.
std::vector<OpaqueConfig> joining_configs(const RequestsByContainer& containers,
                                          const std::string& driver);

/// The part of a claim's devices that one call to a backend sees.
struct HoldingPart {
  ClaimDevices holding;
  /// For each of its devices, the position in the whole claim if this part gives its edits.
  std::vector<std::optional<std::size_t>> positions{};
};

/// One part for all requests that stand alone, and one for each that is joined to others.
std::vector<HoldingPart> parts_of(const ClaimDevices& holding);

/// Asks for the edits of each part, and puts them together.
ClaimEdits edits_by_part(const ClaimDevices& holding,
                         const std::function<ClaimEdits(const ClaimDevices&)>& ask);

}  // namespace polydra::core
