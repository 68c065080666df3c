// What a container may ask for by name where there is no Kubernetes.
#pragma once

#include "core/devices/inventory/snapshot.hpp"

namespace polydra::core {

struct NamedSet {
  std::string name;
  std::vector<std::string> devices{};
};

/// Each usable device, each group that is usable as a whole, and "all": the usable primary devices.
/// None splits an all-or-nothing group. Whether a set makes sense is still the backend's to say.
std::vector<NamedSet> named_sets(const Snapshot& snapshot);

}  // namespace polydra::core
