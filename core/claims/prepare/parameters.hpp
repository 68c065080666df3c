#pragma once

#include "core/model/claim.hpp"
#include "core/model/description.hpp"
#include "core/model/device.hpp"

namespace polydra::core {

/// The parameters of one allocated device: the backend's defaults, then the DeviceClass's configs,
/// then the claim's. Throws at a kind or a parameter that is unknown, and at a wrong type.
TextMap parameters_for(const AllocatedDevice& allocated, const Device& device,
                       const std::vector<OpaqueConfig>& configs, const Description& backend);

/// "main" for "main/sub".
inline std::string main_request(const std::string& request) {
  return request.substr(0, request.find('/'));
}

}  // namespace polydra::core
