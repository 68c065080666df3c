#pragma once

#include "core/devices/cluster/cluster.hpp"
#include "core/devices/inventory/snapshot.hpp"

namespace polydra::core {

/// The Event is about the Node unless the caller sets a pod. It covers `others` more devices.
Event health_event(const std::string& driver, const KnownDevice& known, std::size_t others = 0);

struct HealthChange {
  const KnownDevice* known;
  std::size_t others = 0;
};

/// Returns a change for each device whose health differs. Many devices with the same new health are
/// summarized in one change.
std::vector<HealthChange> health_changes(const Snapshot& before, const Snapshot& now);

}  // namespace polydra::core
