// A node's entries in a ResourceClaim's status.devices.
#pragma once

#include <ctime>
#include <nlohmann/json_fwd.hpp>

#include "core/config/values.hpp"
#include "core/model/device.hpp"

namespace polydra::core {

struct DeviceStatus {
  std::string name;
  HealthReport health{};
  TextMap facts{};
};

/// The merge patch that gives the claim these statuses, unless it has changed since it was read.
/// Others' entries stay. Nothing if it has them already.
std::optional<std::string> claim_status_patch(const nlohmann::json& claim,
                                              const std::string& driver, const std::string& pool,
                                              const std::vector<DeviceStatus>& statuses,
                                              std::time_t now);

inline constexpr const char* protobuf_media_type = "application/vnd.kubernetes.protobuf";

/// The API server re-encodes the JSON inside a claim whenever it applies a patch, and then compares
/// bytes. Parameters that were stored with spaces thus count as a change to the immutable
/// allocation, and so may another driver's data. Only an update in protobuf keeps those bytes.
///
/// Takes the claim in protobuf, and returns it with the patch's resourceVersion and its entries for
/// this driver and pool. `patch` comes from claim_status_patch. Nothing if `claim` is not protobuf.
std::optional<std::string> claim_status_update(std::string_view claim, std::string_view patch,
                                               const std::string& driver, const std::string& pool);

}  // namespace polydra::core
