#include "controller/maintenance/pod_eviction.hpp"

#include "core/kube/pod_devices.hpp"

namespace polydra::controller::maintenance {

NodePod parse_node_pod(const Json& object) {
  const auto phase = text_of(member(object, "status"), "phase");
  const auto meta = parse_meta(object);
  const auto* owner = meta.controller();
  NodePod pod{{{meta.namespace_name, meta.name}, meta.uid},
              phase == "Succeeded" || phase == "Failed",
              meta.annotations.contains("kubernetes.io/config.mirror"),
              owner == nullptr ? "" : owner->kind};
  pod.meta.deleting = meta.deleting;
  if (pod.finished) return pod;
  const auto devices = core::read_pod_devices(object);
  pod.claims.insert(devices.extended_claim);
  for (const auto& claim : devices.claims) pod.claims.insert(claim.claim_name);
  pod.claims.erase("");
  return pod;
}

Eviction evict_pod(Api& api, const Meta& pod, std::optional<std::int64_t> grace_seconds) {
  using Outcome = Eviction::Outcome;
  Json options{{"preconditions", {{"uid", pod.uid}}}};
  if (grace_seconds) options["gracePeriodSeconds"] = *grace_seconds;
  try {
    api.post_once(api.path(resources::pods, pod) + "/eviction",
                  {{"apiVersion", "policy/v1"},
                   {"kind", "Eviction"},
                   {"metadata", {{"namespace", pod.namespace_name}, {"name", pod.name}}},
                   {"deleteOptions", options}});
    return {};
  } catch (const ApiError& error) {
    if (error.is_missing_object() || error.status() == 409) return {Outcome::gone};
    // An overloaded server answers 429 too, but names no cause.
    if (error.status() == 429 && error.has_causes()) return {Outcome::kept_by_budget, error.what()};
    return {error.is_denied_by_authorizer() ? Outcome::forbidden : Outcome::refused, error.what()};
  }
}

}  // namespace polydra::controller::maintenance
