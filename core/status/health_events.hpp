#pragma once

#include "core/devices/cluster/cluster.hpp"
#include "core/devices/inventory/snapshot.hpp"

namespace polydra::core {

/// On the Node, unless the caller names a pod. `others` is how many more devices it speaks for.
Event health_event(const std::string& driver, const KnownDevice& known, std::size_t others = 0);

struct HealthChange {
  const KnownDevice* known;
  std::size_t others = 0;
};

/// One for each device whose health differs, or one for each kind of change if there are many.
std::vector<HealthChange> health_changes(const Snapshot& before, const Snapshot& now);

}  // namespace polydra::core
