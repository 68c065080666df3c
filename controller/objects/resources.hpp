// The kinds of object that the controller reads or writes.
#pragma once

#include <limits>
#include <string>
#include <string_view>

#include "core/kube/discovery.hpp"

namespace polydra::controller {

struct Resource {
  static constexpr std::size_t no_limit = std::numeric_limits<std::size_t>::max();
  /// Room for some 1,500 labels, or the resources of 200 containers.
  static constexpr std::size_t usual_limit = std::size_t{256} << 10;

  std::string_view group;
  /// The versions that the controller can read, the preferred one first, separated by spaces.
  std::string_view versions;
  std::string_view plural;
  std::string_view kind;
  /// A cluster may lack the resource, or gain it later, so its version is found by discovery.
  bool optional = false;
  /// What is kept of each object that is read, as core::Fields::parse takes them; if empty, all.
  /// The object's name, namespace, UID and resourceVersion are always kept.
  std::string_view fields{};
  /// A field that would take more bytes of memory than this is left out; see core::omitted_field.
  std::size_t field_limit = no_limit;

  /// The text must outlive the result.
  [[nodiscard]] constexpr Resource with(std::string_view wanted,
                                        std::size_t limit = usual_limit) const {
    auto narrowed = *this;
    narrowed.fields = wanted;
    narrowed.field_limit = limit;
    return narrowed;
  }
};

/// Which objects a cache holds.
struct Watched {
  Resource resource;
  /// Such as "labelSelector=a%3Db".
  std::string query{};
  /// Only those in the controller's namespace.
  bool own_namespace = false;
};

namespace resources {

/// For the kinds that tenants write, and can make large. Whoever needs more names it with `with`.
inline constexpr std::string_view identity = "metadata{uid}";

inline constexpr Resource events{"", "v1", "events", "Event", false, "count"};
inline constexpr Resource namespaces{"", "v1", "namespaces", "Namespace"};
inline constexpr Resource nodes{"", "v1", "nodes", "Node"};
inline constexpr Resource pods{"", "v1", "pods", "Pod", false, identity};
inline constexpr Resource secrets{"", "v1", "secrets", "Secret"};
inline constexpr Resource daemon_sets{"apps", "v1", "daemonsets", "DaemonSet"};
inline constexpr Resource stateful_sets{"apps",        "v1",  "statefulsets",
                                        "StatefulSet", false, identity};
inline constexpr Resource jobs{"batch", "v1", "jobs", "Job", false, identity};
inline constexpr Resource leases{"coordination.k8s.io", "v1", "leases", "Lease"};
inline constexpr Resource mutating_webhooks{"admissionregistration.k8s.io", "v1",
                                            "mutatingwebhookconfigurations",
                                            "MutatingWebhookConfiguration"};

using core::dra_versions;
inline constexpr std::string_view dra = core::dra_group;
inline constexpr Resource claims{dra,  dra_versions, "resourceclaims", "ResourceClaim",
                                 true, identity};
inline constexpr Resource claim_templates{
    dra, dra_versions, "resourceclaimtemplates", "ResourceClaimTemplate", true, identity};
inline constexpr Resource claim_requests = claims.with("spec{devices{requests config}}");
inline constexpr Resource template_requests =
    claim_templates.with("spec{spec{devices{requests config}}}");
inline constexpr Resource device_classes{dra, dra_versions, "deviceclasses", "DeviceClass", true};
inline constexpr Resource slices{dra, dra_versions, "resourceslices", "ResourceSlice", true};
inline constexpr Resource taint_rules{dra, "v1 v1beta2 v1alpha3", "devicetaintrules",
                                      "DeviceTaintRule", true};

inline constexpr Resource accelerator_configs{"polydra.dev", "v1alpha1", "acceleratorconfigs",
                                              "AcceleratorConfig", true};
inline constexpr Resource feature_reports{"polydra.dev", "v1alpha1", "nodefeaturereports",
                                          "NodeFeatureReport", true};
inline constexpr Resource job_sets{"jobset.x-k8s.io", "v1alpha2", "jobsets",
                                   "JobSet",          true,       identity};
inline constexpr Resource leader_worker_sets{"leaderworkerset.x-k8s.io", "v1", "leaderworkersets",
                                             "LeaderWorkerSet",          true, identity};
inline constexpr Resource ray_clusters{"ray.io", "v1", "rayclusters", "RayCluster", true, identity};

}  // namespace resources
}  // namespace polydra::controller
