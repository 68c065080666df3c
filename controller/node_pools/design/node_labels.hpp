// Which of a pod's labels and selectors go onto its nodes.
#pragma once

#include "controller/node_pools/design/workload.hpp"
#include "controller/node_pools/settings.hpp"

namespace polydra::controller::pools {

struct AskedLabels {
  TextMap granted{};
  /// Selectors that only a node's own software may meet. The hash covers them all the same.
  TextMap left_to_the_node{};
  /// The keys that the pod chose, as opposed to the settings or GKE.
  std::set<std::string> chosen{};
};

/// Throws if the pod asks for a label that is not a tenant's to set.
AskedLabels labels_asked_by(const WaitingPod& pod, const NodePoolSettings& settings);

}  // namespace polydra::controller::pools
