#pragma once

#include <functional>

#include "core/base/clock.hpp"
#include "core/devices/inventory/snapshot.hpp"

namespace polydra::core {

struct PreferredAllocationRequest {
  std::set<std::string> available{};
  std::set<std::string> required{};
  std::size_t size = 0;
};

/// Scores a set of hardware ids. Higher is better, and negative means that they do not work
/// together.
using Affinity = std::function<std::int64_t(const std::vector<std::string>&)>;

/// The set with the highest affinity, then on the fewest NUMA nodes, then the first by name; none
/// if no set works. Where there are too many to try, groups and neighbours come first.
std::vector<std::string> preferred_devices(const Snapshot& snapshot,
                                           const PreferredAllocationRequest& wanted,
                                           const Affinity& affinity, TimePoint deadline);

}  // namespace polydra::core
