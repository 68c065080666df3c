// GKE's TPU machine types, and how many of them make a slice.
#pragma once

#include "controller/node_pools/design/chips.hpp"

namespace polydra::controller::pools {

struct Placement {
  /// Of a COMPACT placement.
  std::string topology{};
  /// A workload policy of Compute Engine.
  std::string policy{};
};

struct Machines {
  std::string type;
  std::int64_t count = 0;
  Placement placement{};
};

/// `pods_at_once` settles a claim for all chips where two sizes of host make the slice; 0 if it is
/// not known. Throws if there are no such machines.
Machines machines_for(const std::string& accelerator, const std::string& topology,
                      const ChipWish& wish, std::int64_t pods_at_once);

}  // namespace polydra::controller::pools
