#include "controller/rollouts/drain.hpp"

#include "controller/configs/catalog.hpp"
#include "controller/maintenance/pod_eviction.hpp"
#include "controller/objects/dra.hpp"
#include "core/kube/pod_devices.hpp"

namespace polydra::controller {
namespace {

constexpr Metric drained_pods{"rollout_evictions_total",
                              "Pods evicted so that a driver or firmware could be installed."};

// More than that would be kept in memory for every pod of the node, and looked up one by one.
constexpr std::size_t most_claims_of_a_pod = 256;

struct RolloutPod : maintenance::NodePod {
  /// Why it would come straight back, perhaps under the installer. Empty if it would not.
  std::string_view comes_back{};
  /// By its limits or its labels. A pod that is too large to tell counts too, since it may well
  /// hold a device.
  bool is_known_holder = false;
  /// If it came back, it could get the devices only through a claim.
  bool needs_a_claim = false;
};

bool is_for_the_cordon(const Json& toleration) {
  const auto key = text_of(toleration, "key");
  const auto effect = text_of(toleration, "effect");
  return (key.empty() || key == "node.kubernetes.io/unschedulable") &&
         (effect.empty() || effect == "NoSchedule") && text_of(toleration, "value").empty();
}

std::string_view why_it_comes_back(const Json& object, const RolloutPod& pod) {
  if (pod.is_static) return "a static pod";
  if (pod.controller_kind.empty()) return "";
  if (pod.controller_kind == "DaemonSet")
    return "a DaemonSet's, which should avoid nodes with the label polydra.dev/rollout";
  if (std::ranges::any_of(items_of(member(object, "spec"), "tolerations"), is_for_the_cordon))
    return "which tolerates the cordon, and should avoid nodes with the label polydra.dev/rollout";
  return "";
}

bool is_our_resource(const std::string& resource, const RolloutSpec& rollout) {
  // A device plugin offers partitions and shares under names that no DeviceClass has.
  const auto driver = built_in_driver_of(resource);
  return std::ranges::any_of(rollout.resource_names, [&](const auto& ours) {
    return resource == ours || resource.starts_with(ours + "-") ||
           (!driver.empty() && driver == built_in_driver_of(ours));
  });
}

RolloutPod parse_rollout_pod(const Json& object, const RolloutSpec& rollout) {
  RolloutPod pod{maintenance::parse_node_pod(object)};
  pod.comes_back = why_it_comes_back(object, pod);
  pod.is_known_holder = !omitted_field(object).empty();
  if (pod.finished) return pod;
  const auto devices = core::read_pod_devices(object);
  for (const auto& container : devices.containers) {
    for (const auto& [resource, amount] : container.amounts)
      pod.is_known_holder |= amount != 0 && is_our_resource(resource, rollout);
  }
  const auto labels = text_map_of(member(object, "metadata"), "labels");
  const bool is_selected = std::ranges::any_of(
      rollout.drain.pod_selectors,
      [&](const TextMap& selector) { return std::ranges::includes(labels, selector); });
  pod.needs_a_claim =
      !is_selected && !pod.is_static && (!pod.is_known_holder || !devices.extended_claim.empty());
  pod.is_known_holder |= is_selected || pod.claims.size() > most_claims_of_a_pod;
  return pod;
}

bool holds_devices(Api& api, const RolloutSpec& spec, const RolloutPod& pod) {
  if (pod.is_known_holder) return true;
  // Not from the cache, which may lack the claim of a pod that has just been bound.
  return std::ranges::any_of(pod.claims, [&](const std::string& name) {
    const auto claim = AllocatedClaim::parse(
        api.find(AllocatedClaim::watched().resource, {pod.meta.namespace_name, name})
            .value_or(Json()));
    return claim && std::ranges::any_of(claim->devices, [&](const auto& device) {
             return device.driver == spec.driver_name;
           });
  });
}

/// Returns why the pod is still there.
std::string evict_holder(const Context& context, const RolloutPod& holder,
                         const std::string& purpose) {
  const auto& pod = holder.meta;
  if (pod.deleting) return "terminating";
  if (!holder.comes_back.empty()) return std::string(holder.comes_back);
  using Outcome = maintenance::Eviction::Outcome;
  const auto [outcome, message] = maintenance::evict_pod(context.api, pod);
  if (outcome == Outcome::gone) return "terminating";
  if (outcome == Outcome::kept_by_budget) return "kept by its disruption budget";
  if (outcome != Outcome::evicted) return message;
  context.metrics.count(drained_pods);
  context.events.record(resources::pods, pod, Severity::normal, "EvictedForRollout",
                        "evicted " + purpose);
  return "terminating";
}

bool is_on_node(const AllocatedClaim& claim, const RolloutSpec& spec,
                const std::string& node_name) {
  return std::ranges::any_of(claim.devices, [&](const auto& device) {
    return device.driver == spec.driver_name && device.pool == node_name;
  });
}

// The pod's replacement would need no reservation of its own, and so nothing could refuse it.
bool shares_a_groups_claim(const Context& context, const RolloutPod& pod) {
  return std::ranges::any_of(pod.claims, [&](const std::string& name) {
    const auto claim =
        context.caches.of<AllocatedClaim>().find(ObjectName{pod.meta.namespace_name, name}.key());
    return claim && claim->reserved_for_group;
  });
}

// A pod that the scheduler has turned down keeps that condition while it is being bound later, but
// is then nominated for its node.
bool may_be_binding(const Json& unbound_pod, const std::string& node_name) {
  return text_of(member(unbound_pod, "status"), "nominatedNodeName") == node_name ||
         text_of(condition_of(unbound_pod, "PodScheduled"), "status") != "False";
}

// A PodGroup keeps its claim for as long as it exists, and its pending pods wait for this node. So
// the drain waits for neither, but only for those pods that may be on their way here.
std::vector<std::string> arriving_group_members(const Context& context, const RolloutSpec& spec,
                                                const std::string& node_name) {
  std::vector<std::string> arriving;
  for (const auto& [key, claim] : context.caches.of<AllocatedClaim>().all()) {
    if (!claim->reserved_for_group || !is_on_node(*claim, spec, node_name)) continue;
    const auto& name = claim->meta;
    const auto if_arriving = [&](const Json& object) -> std::optional<std::string> {
      const auto pod = parse_rollout_pod(object, spec);
      if (!pod.claims.contains(name.name) || !may_be_binding(object, node_name))
        return std::nullopt;
      return fmt::format("pod {} (being scheduled)", pod.meta.key());
    };
    std::ranges::move(context.api.list(maintenance::drained_pod, name.namespace_name,
                                       field_query("spec.nodeName="), if_arriving),
                      std::back_inserter(arriving));
  }
  return arriving;
}

// The scheduler reserves a claim before it binds the pod, and may have chosen the node just before
// the cordon. A claim also outlasts its pod by a moment.
void add_reserved_claims(const Context& context, const RolloutSpec& spec,
                         const std::string& node_name, const std::set<std::string>& known_pods,
                         std::vector<std::string>& holders) {
  for (const auto& [key, claim] : context.caches.of<AllocatedClaim>().all()) {
    const bool is_here = is_on_node(*claim, spec, node_name);
    const bool is_for_others = std::ranges::any_of(
        claim->pods, [&](const auto& pod) { return !known_pods.contains(pod.first); });
    if (is_here && is_for_others) holders.push_back(fmt::format("claim {} (still reserved)", key));
  }
}

}  // namespace

std::vector<std::string> evict_holders(const Context& context, const RolloutSpec& spec,
                                       const std::string& node_name, const std::string& purpose,
                                       bool refuses_new_claims) {
  const bool knows_claims = context.caches.of<AllocatedClaim>().has_synced();
  // Unbound pods are listed first, so that one that is bound meanwhile is in the second list.
  auto holders = arriving_group_members(context, spec, node_name);
  std::set<std::string> known_pods;
  const auto parse = [&](const Json& object) {
    auto pod = parse_rollout_pod(object, spec);
    if (refuses_new_claims && knows_claims && pod.needs_a_claim &&
        !shares_a_groups_claim(context, pod))
      pod.comes_back = {};
    if (pod.is_known_holder) pod.claims.clear();
    return std::optional(std::move(pod));
  };
  for (const auto& pod : maintenance::list_pods_on(context.api, node_name, parse)) {
    known_pods.insert(pod.meta.uid);
    if (!pod.finished && holds_devices(context.api, spec, pod))
      holders.push_back(
          fmt::format("pod {} ({})", pod.meta.key(), evict_holder(context, pod, purpose)));
  }
  if (!knows_claims || !context.caches.of<AllocatedClaim>().has_synced())
    holders.emplace_back("a list of the claims");
  add_reserved_claims(context, spec, node_name, known_pods, holders);
  return holders;
}

}  // namespace polydra::controller
