#pragma once

#include <compare>
#include <string>

namespace polydra::core {

/// The kubelet's word that a container has a device.
struct Assignment {
  /// A DRA driver's name, or a device plugin's resource name.
  std::string provider;
  std::string device;
  std::string namespace_name{};
  std::string pod{};
  std::string container{};
  /// Empty for a device plugin's device.
  std::string claim{};
  auto operator<=>(const Assignment&) const = default;
};

}  // namespace polydra::core
