// A node's entries in a ResourceClaim's status.devices.
#pragma once

#include <ctime>
#include <nlohmann/json_fwd.hpp>

#include "core/config/options.hpp"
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

}  // namespace polydra::core
