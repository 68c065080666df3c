#pragma once

#include "controller/node_pools/settings.hpp"

namespace polydra::controller {

struct PoolExplanation {
  /// GKE's NodePool as it would be sent. Null if the pod would get none, and a note says why.
  Json node_pool;
  std::vector<std::string> notes;
};

/// Contacts nothing. `others` may hold the pod's owners, claims, templates and DeviceClasses.
/// Throws for a pod that wants a pool but is wrong.
PoolExplanation explain_node_pool(const Json& pod, const std::vector<Json>& others,
                                  const NodePoolSettings& settings);

}  // namespace polydra::controller
