// What the setting `shares` makes of a backend's devices, and the request policies that they get.
#pragma once

#include <optional>

#include "core/model/device.hpp"

namespace polydra::core {

/// Decides whether the device is shareable, and gives its capacities their final policies. A policy
/// that the API server would refuse is left out, with a problem. `shares` is 0 if it is not set.
void apply_shares(Device& device, std::int64_t shares, std::vector<std::string>& problems);

/// Says why the setting does nothing, if the scan has devices and none of them can be shared.
std::optional<std::string> shares_without_effect(const Scan& valid, std::int64_t shares);

}  // namespace polydra::core
