#pragma once

#include "controller/node_pools/settings.hpp"

namespace polydra::controller {

struct PoolExplanation {
  /// GKE's NodePool as it would be sent. Null if the pod would get none, and a note says why.
  Json node_pool;
  std::vector<std::string> notes;
};

/// What is known of a hand-written pod's Job, beyond what the pod and that Job say themselves.
struct JobHint {
  std::string job{};
  std::string job_set{};
  /// 0 if it is not known.
  std::int64_t pods = 0;
};

/// Contacts nothing. `others` may hold the pod's owners, claims, templates and DeviceClasses.
/// Throws for a pod that wants a pool but is wrong.
PoolExplanation explain_node_pool(const Json& object, const std::vector<Json>& others,
                                  const NodePoolSettings& settings, const JobHint& hint = {});

}  // namespace polydra::controller
