#include "controller/eviction/verdict.hpp"

namespace polydra::controller::eviction {
namespace {

/// The end of the year 9999, after which no time can be written in the API.
constexpr std::time_t end_of_time = 253'402'300'799;

template <class Object>
void store(Objects<Object>& objects, const Change<Object>& change) {
  if (change.after) {
    objects[change.key] = change.after;
  } else {
    objects.erase(change.key);
  }
}

void add_linked(const std::set<std::pair<std::string, std::string>>& links, const std::string& from,
                std::set<std::string>& found) {
  for (auto link = links.lower_bound({from, ""}); link != links.end() && link->first == from;
       ++link) {
    found.insert(link->second);
  }
}

}  // namespace

std::string Verdict::cause() const {
  const auto& taint = source.taint;
  return fmt::format("the device {} has the taint {}{}{}:{}{}", id_of(device), taint.key,
                     taint.value.empty() ? "" : "=", taint.value, taint.effect,
                     source.rule ? ", from the DeviceTaintRule " + source.rule->meta.name : "");
}

std::optional<std::time_t> eviction_time(const DeviceTaint& taint,
                                         const std::vector<DeviceToleration>& tolerations) {
  std::optional<std::int64_t> shortest;
  for (const auto& toleration : tolerations) {
    if (!toleration.tolerates(taint)) continue;
    if (!toleration.seconds) return std::nullopt;
    shortest = std::min(shortest.value_or(*toleration.seconds), *toleration.seconds);
  }
  const auto seconds = std::max<std::int64_t>(shortest.value_or(0), 0);
  // The API server always fills in the time. Without it, no one can say that seconds have passed.
  if (!taint.added) return seconds == 0 ? std::optional<std::time_t>(0) : std::nullopt;
  if (seconds > end_of_time - *taint.added) return std::nullopt;
  return *taint.added + seconds;
}

std::optional<Verdict> verdict_on(const ExtendedPod& pod, const AllocatedClaim& claim,
                                  Taints& taints) {
  if (claim.controlling_pod != pod.meta.uid) return std::nullopt;
  std::optional<Verdict> first;
  for (const auto& device : claim.devices) {
    for (const auto& source : taints.on(device)) {
      const auto due = eviction_time(source.taint, device.tolerations);
      if (due && (!first || *due < first->due)) first = Verdict{*due, device, source};
    }
  }
  return first;
}

std::size_t VerdictIndex::apply(const Changes& changes) {
  auto stale_pools = note_rules(changes);
  Keys stale_claims;
  Keys stale_pods;
  for (const auto& change : changes.slices) {
    taints_.apply(change);
    for (const auto& slice : {change.before, change.after}) {
      if (slice) stale_pools.insert(slice->pool);
    }
  }
  for (const auto& change : changes.claims) {
    note_claim(change);
    stale_claims.insert(change.key);
  }
  for (const auto& change : changes.pods) note_pod(change, stale_pods);

  if (stale_pools.contains("")) {
    for (const auto& pod : pods_) stale_pods.insert(pod.first);
  } else {
    for (const auto& pool : stale_pools) add_linked(claims_by_pool_, pool, stale_claims);
    for (const auto& claim : stale_claims) add_linked(pods_by_claim_, claim, stale_pods);
  }
  for (const auto& key : stale_pods) evaluate(key);
  return stale_pods.size();
}

/// Returns the pools that the changed rules name. An empty name stands for all pools.
VerdictIndex::Keys VerdictIndex::note_rules(const Changes& changes) {
  Keys pools;
  for (const auto& change : changes.rules) {
    store(rules_, change);
    for (const auto& rule : {change.before, change.after}) {
      if (rule) pools.insert(rule->pool);
    }
  }
  for (const auto& change : changes.classes) {
    store(classes_, change);
    for (const auto& [name, rule] : rules_) {
      if (rule->class_name == change.key) pools.insert(rule->pool);
    }
  }
  if (!pools.empty()) taints_.set_rules(rules_, classes_);
  return pools;
}

void VerdictIndex::note_claim(const Change<AllocatedClaim>& change) {
  store(claims_, change);
  if (change.before) {
    for (const auto& device : change.before->devices)
      claims_by_pool_.erase({device.pool, change.key});
  }
  if (change.after) {
    for (const auto& device : change.after->devices)
      claims_by_pool_.emplace(device.pool, change.key);
  }
}

void VerdictIndex::note_pod(const Change<ExtendedPod>& change, Keys& stale_pods) {
  store(pods_, change);
  stale_pods.insert(change.key);
  marked_.erase(change.key);
  if (change.before) pods_by_claim_.erase({change.before->claim().key(), change.key});
  if (!change.after) return;
  pods_by_claim_.emplace(change.after->claim().key(), change.key);
  if (change.after->mark == ExtendedPod::Mark::ours) marked_[change.key] = change.after;
}

void VerdictIndex::evaluate(const std::string& pod_key) {
  candidates_.erase(pod_key);
  for (auto rule = failures_.begin(); rule != failures_.end();) {
    rule->second.erase(pod_key);
    rule = rule->second.empty() ? failures_.erase(rule) : std::next(rule);
  }
  const auto pod = pods_.find(pod_key);
  if (pod == pods_.end()) return;
  const auto claim = claims_.find(pod->second->claim().key());
  if (claim == claims_.end()) return;
  if (const auto verdict = verdict_on(*pod->second, *claim->second, taints_))
    candidates_[pod_key] = {pod->second, *verdict, taints_.node_of(verdict->device)};
  for (auto& [rule, failure] : taints_.take_failures())
    failures_[rule][pod_key] = std::move(failure);
}

TextMap VerdictIndex::problems() const {
  auto problems = taints_.rule_errors();
  for (const auto& [rule, by_pod] : failures_) problems.try_emplace(rule, by_pod.begin()->second);
  return problems;
}

}  // namespace polydra::controller::eviction
