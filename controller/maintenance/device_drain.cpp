#include "controller/maintenance/device_drain.hpp"

#include "controller/objects/node.hpp"
#include "core/base/replica_names.hpp"

namespace polydra::controller::maintenance {
namespace {

constexpr auto disruption_budgets =
    Resource{"policy", "v1", "poddisruptionbudgets", "PodDisruptionBudget"}.with(
        "spec{selector} status{currentHealthy desiredHealthy}");

Resource claim_with_access() {
  static const auto fields =
      fmt::format("{} status{{allocation{{devices{{results{{adminAccess}}}}}}}}",
                  AllocatedClaim::watched().resource.fields);
  return resources::claims.with(fields, Resource::no_limit);
}

bool tolerates_cordon(const AllocatedDevice& device) {
  return std::ranges::any_of(device.tolerations, [&](const DeviceToleration& toleration) {
    return (toleration.key.empty() || toleration.key == device.driver + "/cordoned") &&
           (toleration.effect.empty() || toleration.effect == "NoSchedule") &&
           toleration.value.value_or("").empty();
  });
}

// A node affinity has the operators of a label selector, so its matcher serves for both.
bool selects_pod(const Json& selector, const Meta& pod) {
  Json spec{{"nodeSelector", member(selector, "matchLabels")}};
  if (const auto& expressions = items_of(selector, "matchExpressions"); !expressions.empty()) {
    spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
        ["nodeSelectorTerms"][0]["matchExpressions"] = expressions;
  }
  return selector.is_object() && NodeSelection::parse(spec).selects(pod);
}

std::string budget_text(Api& api, const Meta& pod) {
  try {
    for (const auto& budget : api.list(disruption_budgets, pod.namespace_name)) {
      if (!selects_pod(member(member(budget, "spec"), "selector"), pod)) continue;
      const auto& status = member(budget, "status");
      return fmt::format("the disruption budget {} (healthy pods: {}, required: {})",
                         parse_meta(budget).name, int_of(status, "currentHealthy").value_or(0),
                         int_of(status, "desiredHealthy").value_or(0));
    }
  } catch (const ApiError&) {
    // The permission to list budgets is optional, since it only adds the name.
  }
  return "its disruption budget";
}

/// For a claim that no pod on the node accounts for.
Holder claim_holder(const HoldingClaim& claim) {
  const auto name = "claim " + claim.name.key();
  if (claim.reserved_for_group) {
    return {name,
            "is reserved for a group of pods, whose new members would get the device again; delete "
            "the group",
            true};
  }
  if (claim.pods.empty()) return {name, "is still allocated, though no pod has it"};
  // The scheduler reserves a claim before it binds the pod, and a claim outlasts its pod a moment.
  return {name, fmt::format("is still reserved for the pod {}, which is not on the node",
                            claim.pods.begin()->second)};
}

}  // namespace

bool DrainTarget::includes(const AllocatedDevice& allocated) const {
  return allocated.driver == driver && allocated.pool == node &&
         std::ranges::any_of(devices, [&](const std::string& device) {
           return core::stands_for(allocated.name, device);
         });
}

// The members of a group have no reservations of their own.
bool HoldingClaim::is_used_by(const NodePod& pod) const {
  return pod.meta.namespace_name == name.namespace_name &&
         (pods.contains(pod.meta.uid) || pod.claims.contains(name.name));
}

std::optional<HoldingClaim> parse_holding_claim(const Json& object, const DrainTarget& target) {
  const auto claim = AllocatedClaim::parse(object);
  if (!claim) return std::nullopt;
  const auto& results =
      items_of(member(member(member(object, "status"), "allocation"), "devices"), "results");
  HoldingClaim holding{{claim->meta.namespace_name, claim->meta.name},
                       claim->pods,
                       claim->reserved_for_group,
                       !claim->controlling_pod.empty()};
  bool holds = false;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto& device = claim->devices.at(i);
    if (bool_of(results[i], "adminAccess") || !target.includes(device)) continue;
    holds = true;
    holding.tolerates_cordon |= tolerates_cordon(device);
  }
  return holds ? std::optional(std::move(holding)) : std::nullopt;
}

std::vector<HoldingClaim> list_holding_claims(Api& api, const DrainTarget& target) {
  if (!api.api_version(resources::claims)) return {};
  return api.list(claim_with_access(), "", "",
                  [&](const Json& object) { return parse_holding_claim(object, target); });
}

std::string why_eviction_is_futile(const NodePod& pod, const std::vector<HoldingClaim>& claims,
                                   bool is_newcomer) {
  if (pod.is_static)
    return "is a static pod, which cannot be evicted; remove its manifest from the node";
  if (!is_newcomer) return "";
  for (const auto& claim : claims) {
    if (!claim.is_used_by(pod)) continue;
    if (claim.tolerates_cordon) {
      return fmt::format(
          "has got the device during the drain, since its claim {} tolerates the cordon; remove "
          "that toleration, or stop the workload",
          claim.name.name);
    }
    // The scheduler does not look at the taints of a claim that is already allocated.
    if (!claim.belongs_to_pod) {
      return fmt::format(
          "has got the device during the drain, since it shares the claim {}, which keeps its "
          "devices while any pod has it; scale the workload to zero for a moment",
          claim.name.name);
    }
  }
  return "";
}

std::vector<HoldingClaim> DeviceDrain::read_claims() {
  std::vector<HoldingClaim> claims;
  for (auto entry = claims_.begin(); entry != claims_.end();) {
    auto claim = parse_holding_claim(api_.find(claim_with_access(), entry->second).value_or(Json()),
                                     target_);
    entry = claim ? std::next(entry) : claims_.erase(entry);
    if (claim) claims.push_back(std::move(*claim));
  }
  return claims;
}

std::vector<Holder> DeviceDrain::run_round() {
  const auto claims = read_claims();
  // Only pods from this list are evicted, so neither a claim nor an answer can reach another node.
  const auto pods = list_pods_on(api_, target_.node, [&](const Json& object) {
    auto pod = parse_node_pod(object);
    const auto is_its_claim = [&](const HoldingClaim& claim) { return claim.is_used_by(pod); };
    if (!pods_.contains(pod.meta.uid) && std::ranges::none_of(claims, is_its_claim))
      return std::optional<NodePod>();
    pod.meta.labels = text_map_of(member(object, "metadata"), "labels");
    return std::optional(std::move(pod));
  });
  if (!first_pods_) {
    auto& first = first_pods_.emplace();
    for (const auto& pod : pods) first.insert(pod.meta.uid);
    for (const auto& claim : claims) {
      for (const auto& reservation : claim.pods) first.insert(reservation.first);
    }
  }
  std::vector<Holder> holders;
  holders.reserve(pods.size());
  for (const auto& pod : pods) holders.push_back(evict(pod, claims));
  for (const auto& claim : claims) {
    if (std::ranges::none_of(pods, [&](const NodePod& pod) { return claim.is_used_by(pod); }))
      holders.push_back(claim_holder(claim));
  }
  return holders;
}

Holder DeviceDrain::evict(const NodePod& pod, const std::vector<HoldingClaim>& claims) {
  using Outcome = Eviction::Outcome;
  const auto name = "pod " + pod.meta.key();
  if (!pod.meta.deleting) {
    const bool is_newcomer = first_pods_ && !first_pods_->contains(pod.meta.uid);
    if (auto reason = why_eviction_is_futile(pod, claims, is_newcomer); !reason.empty())
      return {name, std::move(reason), true};
    const auto [outcome, message] = evict_pod(api_, pod.meta, options_.grace_seconds);
    if (outcome == Outcome::kept_by_budget)
      return {name, "is kept by " + budget_text(api_, pod.meta)};
    if (outcome == Outcome::forbidden) {
      return {name,
              "cannot be evicted without the RBAC permission to create pods/eviction in its "
              "namespace",
              true};
    }
    if (outcome == Outcome::refused) return {name, "cannot be evicted: " + message};
    if (outcome == Outcome::evicted) options_.on_evicted(pod);
  }
  pods_.insert(pod.meta.uid);
  return {name, terminating};
}

}  // namespace polydra::controller::maintenance
