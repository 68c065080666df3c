// From a pod to the node pool for its Job.
#pragma once

#include "controller/node_pools/design/identity.hpp"
#include "controller/node_pools/design/machines.hpp"

namespace polydra::controller::pools {

struct Workload {
  PoolOwner owner;
  /// 0 if it is not known.
  std::int64_t pods_at_once = 0;
  bool operator==(const Workload&) const = default;
};

struct Design {
  std::string name;
  PoolOwner owner;
  std::string topology;
  Machines machines;
  std::string hash{};
  /// GKE's NodePool.
  Json node_pool{};
  /// What the settings would have to allow. A pool with any violation is not made.
  std::vector<std::string> violations{};
  /// Why the pod might not run on the pool.
  std::vector<std::string> notes{};
};

/// Nothing if the pod wants no TPUs. Throws if it does, but is wrong.
std::optional<Design> design_pool(const WaitingPod& pod, const Workload& workload,
                                  const Lookup& lookup, const NodePoolSettings& settings);

}  // namespace polydra::controller::pools
