#include "controller/node_pools/design/node_labels.hpp"

#include "controller/node_pools/design/keys.hpp"

namespace polydra::controller::pools {
namespace {

bool is_in_domain(const std::string& key, const std::string& domain) {
  const auto slash = key.find('/');
  return slash != std::string::npos && ("." + key.substr(0, slash)).ends_with("." + domain);
}

bool is_googles(const std::string& key) {
  return key.starts_with("cloud.google.com/") || key.starts_with("google.com/");
}

/// GKE reads these from a pool's labels.
bool is_a_pool_option(const std::string& key) {
  return key == "cloud.google.com/gke-tpu-ici-resiliency" ||
         key == "cloud.google.com/gke-location-hint" ||
         key == "cloud.google.com/gke-tpu-dra-driver";
}

/// Such as node-role.kubernetes.io/control-plane, on which others' scheduling and trust depend.
bool is_the_systems(const std::string& key) {
  // JobSet's own way of tying a Job to nodes is a label of this domain.
  if (is_in_domain(key, "jobset.sigs.k8s.io")) return false;
  return is_in_domain(key, "kubernetes.io") || is_in_domain(key, "k8s.io") ||
         is_in_domain(key, "polydra.dev");
}

bool tells_the_owner(const std::string& key) {
  return key == keys::manager || key.starts_with("google.com/tpu-provisioner-");
}

void copy_named_labels(const Meta& pod, AskedLabels& labels) {
  for (const auto& item : core::split(pod.annotation(keys::copy_labels), ',')) {
    const std::string key(core::trimmed(item));
    if (!pod.labels.contains(key) || labels.granted.contains(key)) continue;
    const bool describes_the_job =
        is_in_domain(key, "batch.kubernetes.io") || is_in_domain(key, "app.kubernetes.io");
    if ((is_googles(key) && !is_a_pool_option(key)) ||
        (is_the_systems(key) && !describes_the_job)) {
      throw Error("{} names {}, which a pod may not put on nodes", keys::copy_labels, quote(key));
    }
    labels.granted[key] = pod.label(key);
    labels.chosen.insert(key);
  }
}

}  // namespace

AskedLabels labels_asked_by(const WaitingPod& pod, const NodePoolSettings& settings) {
  AskedLabels labels;
  for (const auto& key : settings.pod_labels) {
    if (pod.meta.labels.contains(key) && !tells_the_owner(key))
      labels.granted[key] = pod.meta.label(key);
  }
  copy_named_labels(pod.meta, labels);
  for (const auto& [key, value] : pod.selector) {
    if (is_a_pool_option(key)) {
      labels.granted[key] = value;
    } else if (is_the_systems(key)) {
      labels.left_to_the_node[key] = value;
    } else if (!is_googles(key)) {
      labels.granted[key] = value;
      labels.chosen.insert(key);
    }
  }
  return labels;
}

}  // namespace polydra::controller::pools
