#pragma once

#include "core/devices/cluster/cluster.hpp"
#include "core/devices/publish/desired_slices.hpp"

namespace polydra::core {

bool has_counters(const Snapshot& snapshot);

/// Whether publishing these devices depends on any feature gate.
bool needs_features(const Snapshot& snapshot);

/// Asks the server by dry runs, since a real write would offer an unhealthy device for a moment.
Features probe_features(Cluster& cluster, const PoolSpec& pool, const CallContext& call);

/// Takes from `features` whatever the server has dropped from a slice. Returns whether it has.
bool note_dropped(Features& features, const Slice& sent, const Slice& stored);

}  // namespace polydra::core
