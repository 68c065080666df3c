// What a device plugin tells the kubelet that it has.
#pragma once

#include "core/devices/inventory/snapshot.hpp"

namespace polydra::core {

struct PluginOffer {
  std::string name;
  /// The device plugin API has no other way to keep a device from being allocated.
  bool healthy = false;
  std::optional<std::int64_t> numa_node{};
  bool operator==(const PluginOffer&) const = default;
};

/// By resource name. Only primary devices, since the kubelet cannot be told that devices overlap.
std::map<std::string, std::vector<PluginOffer>> plugin_offers(const Snapshot& snapshot,
                                                              const std::string& usual_resource);

}  // namespace polydra::core
