#pragma once

#include "core/devices/cluster/cluster.hpp"
#include "core/devices/publish/desired_slices.hpp"

namespace polydra::core {

bool has_counters(const Snapshot& snapshot);

/// Whether publishing these devices depends on any feature gate.
bool needs_features(const Snapshot& snapshot);

/// Detects the features with dry runs. Finding out by a real write could offer an unhealthy device.
Features probe_features(Cluster& cluster, const PoolSpec& pool, const CallContext& call);

/// Whether the server keeps a taint with the effect None. It refuses one before Kubernetes 1.35.
bool probe_notices(Cluster& cluster, const PoolSpec& pool, const CallContext& call);

/// Turns off each feature whose field the server dropped from a slice. Returns true if any was.
bool note_dropped(Features& features, const Slice& sent, const Slice& stored);

}  // namespace polydra::core
