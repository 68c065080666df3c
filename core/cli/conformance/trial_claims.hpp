// The claims that the suite asks a backend about. None is ever prepared.
#pragma once

#include "core/model/claim_devices.hpp"
#include "core/model/description.hpp"

namespace polydra::core {

struct TrialClaim {
  /// Such as "the group \"ring\"".
  std::string label;
  ClaimDevices holding;
};

/// A claim on exactly these devices, with the default parameters.
ClaimDevices devices_of(const std::vector<Device>& devices, const Description& description,
                        Mode mode);

/// The devices alone, each group, and all primary ones; for DRA, also two requests in one claim,
/// admin access and a share.
std::vector<TrialClaim> trial_claims(const std::vector<Device>& devices,
                                     const Description& description, Mode mode);

}  // namespace polydra::core
