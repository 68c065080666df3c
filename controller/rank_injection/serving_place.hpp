// Where a pod stands in the workloads that multi-host serving uses.
#pragma once

#include "controller/rank_injection/place.hpp"

namespace polydra::controller::rank_injection {

/// Nothing unless the pod belongs to a LeaderWorkerSet, a StatefulSet or a RayCluster.
std::optional<Place> place_in_serving_workload(const Pod& pod, const Lookup& lookup, Notes& notes);

}  // namespace polydra::controller::rank_injection
