// What every drain needs, whether of a node for a rollout or of one device.
#pragma once

#include <set>

#include "controller/runtime/api.hpp"

namespace polydra::controller::maintenance {

inline constexpr auto drained_pod = resources::pods.with(
    "metadata{deletionTimestamp labels annotations{kubernetes.io/config.mirror} "
    "ownerReferences[controller=true]{controller kind}} "
    "spec{tolerations{key effect value} resourceClaims{name resourceClaimName} "
    "containers{resources{limits}} initContainers{resources{limits}}} "
    "status{phase nominatedNodeName conditions[type=PodScheduled]{type status} "
    "extendedResourceClaimStatus{resourceClaimName} resourceClaimStatuses}");

struct NodePod {
  /// Only what identifies it, and whether it is being deleted.
  Meta meta;
  bool finished = false;
  /// It is the mirror of a pod that the kubelet runs from a file, which an eviction does not stop.
  bool is_static = false;
  /// Empty if the pod has no controller.
  std::string controller_kind{};
  /// The names of its ResourceClaims. A pod that has finished has none.
  std::set<std::string> claims{};
};

/// From the fields of `drained_pod`.
NodePod parse_node_pod(const Json& object);

/// Reads the node's pods from the server. `parse` is as for Api::list.
template <class Parse>
auto list_pods_on(Api& api, const std::string& node_name, const Parse& parse) {
  return api.list(drained_pod, "", field_query("spec.nodeName=" + node_name), parse);
}

struct Eviction {
  enum class Outcome {
    evicted,
    /// The pod is gone, or another has its name.
    gone,
    kept_by_budget,
    /// RBAC does not allow it.
    forbidden,
    refused,
  };
  Outcome outcome = Outcome::evicted;
  /// What the API server said, unless the pod is evicted or gone.
  std::string message{};
};

/// Asks the Eviction API once, and only for the pod with that UID. Without a grace period the pod
/// has its own.
Eviction evict_pod(Api& api, const Meta& pod, std::optional<std::int64_t> grace_seconds = {});

}  // namespace polydra::controller::maintenance
