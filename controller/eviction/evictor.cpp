#include "controller/eviction/evictor.hpp"

#include "controller/runtime/reconciler.hpp"
#include "core/base/clock.hpp"

namespace polydra::controller::eviction {
namespace {

constexpr Metric evictions{"evictions_total",
                           "Pods deleted for a taint on the device of an extended resource."};
constexpr Metric cancellations{"evictions_cancelled_total",
                               "Evictions that were announced or begun, and then called off."};
constexpr Metric pending_evictions{"evictions_pending",
                                   "Pods that a taint will evict: waiting for their time, or due."};
constexpr Metric unusable_rules{"eviction_unusable_rules",
                                "DeviceTaintRules whose selector cannot be evaluated."};

TextMap source_label(bool from_rule) { return {{"source", from_rule ? "rule" : "slice"}}; }

// A watch can lag unnoticed, and a deletion cannot be undone, so the next functions ask the API
// server instead of the caches.

template <class Object>
std::optional<Object> read_fresh(Api& api, const ObjectName& name) {
  const auto object = api.find(Object::watched().resource, name);
  return object ? Object::parse(*object) : std::nullopt;
}

/// Reads all of the pool's slices, since a newer generation in any one voids the others.
Objects<DeviceSlice> fresh_pool(Api& api, const EvictionCandidate& candidate) {
  const auto& device = candidate.verdict.device;
  auto fields = "spec.driver=" + device.driver;
  if (candidate.pool_node) fields += ",spec.nodeName=" + *candidate.pool_node;
  const auto in_pool = [&](const Json& object) {
    auto slice = DeviceSlice::parse(object);
    return slice && slice->pool == device.pool
               ? std::optional(std::pair(parse_meta(object).name, std::move(*slice)))
               : std::nullopt;
  };
  Objects<DeviceSlice> slices;
  for (auto& [name, slice] : api.list(resources::slices, "", field_query(fields), in_pool))
    slices[name] = std::make_shared<const DeviceSlice>(std::move(slice));
  return slices;
}

Taints fresh_taints(Api& api, const EvictionCandidate& candidate) {
  const auto& cached_rule = candidate.verdict.source.rule;
  if (!cached_rule) return {fresh_pool(api, candidate), {}, {}};
  const auto rule = read_fresh<TaintRule>(api, cached_rule->meta);
  if (!rule) return {{}, {}, {}};
  Objects<ClassSelectors> classes;
  if (!rule->class_name.empty()) {
    if (auto found = read_fresh<ClassSelectors>(api, {"", rule->class_name}))
      classes[rule->class_name] = std::make_shared<const ClassSelectors>(std::move(*found));
  }
  const bool by_names_alone = rule->class_name.empty() && rule->selectors.empty();
  return {by_names_alone ? Objects<DeviceSlice>() : fresh_pool(api, candidate),
          {{rule->meta.name, std::make_shared<const TaintRule>(*rule)}},
          std::move(classes)};
}

/// Returns nothing if the pod is gone, replaced, finished or being deleted.
std::optional<ExtendedPod> read_again(Api& api, const ExtendedPod& pod) {
  auto fresh = read_fresh<ExtendedPod>(api, pod.meta);
  const bool same = fresh && fresh->meta.uid == pod.meta.uid && fresh->claim_name == pod.claim_name;
  return same ? fresh : std::nullopt;
}

/// Judges the claim and the taint's source as they are now. Returns nothing unless eviction is due.
std::optional<Verdict> confirmed(Api& api, const EvictionCandidate& candidate) {
  const auto claim = read_fresh<AllocatedClaim>(api, candidate.pod->claim());
  if (!claim) return std::nullopt;
  auto taints = fresh_taints(api, candidate);
  auto verdict = verdict_on(*candidate.pod, *claim, taints);
  return verdict && verdict->is_due() ? verdict : std::nullopt;
}

}  // namespace

Evictor::Evictor(const Context& context) : context_(context), reconciler_(context, "eviction") {
  for (const bool from_rule : {false, true})
    context.metrics.count(evictions, source_label(from_rule), 0);
  context.metrics.count(cancellations, {}, 0);
  reconciler_.start([this](const std::stop_token& stop) { pass(stop); });
}

void Evictor::pass(const std::stop_token& stop) {
  verdicts_.apply({pods_.catch_up(), claims_.catch_up(), slices_.catch_up(), rules_.catch_up(),
                   classes_.catch_up()});
  const auto plan = make_plan();
  const auto problems = verdicts_.problems();
  context_.metrics.set(pending_evictions,
                       {{TextMap{{"state", "due"}}, static_cast<double>(plan.due.size())},
                        {TextMap{{"state", "waiting"}}, static_cast<double>(plan.waiting.size())}});
  context_.metrics.set(unusable_rules, {{TextMap(), static_cast<double>(problems.size())}});

  in_parallel(plan.to_unmark, most_at_once, stop, [&](const auto& pod) {
    reconciler_.attempt("pod " + pod->meta.key(), [&] { unmark(*pod); });
  });
  in_parallel(plan.due, most_at_once, stop, [&](const EvictionCandidate& candidate) {
    reconciler_.attempt("pod " + candidate.pod->meta.key(), [&] { evict(candidate); });
  });
  in_parallel(plan.cancelled, most_at_once, stop, [&](const auto& pod) { report_cancelled(*pod); });
  report_waiting(plan.waiting, stop);
  report_problems(problems);
}

Evictor::Plan Evictor::make_plan() const {
  Plan plan;
  auto to_unmark = verdicts_.marked();
  for (const auto& [key, candidate] : verdicts_.candidates()) {
    const bool due = candidate.verdict.is_due();
    (due ? plan.due : plan.waiting).push_back(candidate);
    if (due) to_unmark.erase(key);
  }
  for (const auto& [key, pod] : to_unmark) plan.to_unmark.push_back(pod);
  for (const auto& [key, announcement] : announced_) {
    if (verdicts_.candidates().contains(key) || to_unmark.contains(key)) continue;
    const auto pod = pods_.objects().find(key);
    if (pod != pods_.objects().end() && pod->second->meta.uid == announcement.pod_uid)
      plan.cancelled.push_back(pod->second);
  }
  std::ranges::sort(plan.due, [](const EvictionCandidate& one, const EvictionCandidate& other) {
    return one.verdict.due < other.verdict.due;
  });
  return plan;
}

void Evictor::evict(const EvictionCandidate& candidate) {
  auto& api = context_.api;
  auto verdict = confirmed(api, candidate);
  const auto pod = read_again(api, *candidate.pod);
  if (!pod) return;
  if (verdict) {
    if (pod->mark == ExtendedPod::Mark::none)
      api.patch(resources::pods, pod->meta, marking_patch(*pod, verdict->cause()), Patch::strategic,
                "status");
    context_.events.record(resources::pods, pod->meta, Severity::warning,
                           "DeviceTaintManagerEviction", "Evicting, since " + verdict->cause());
    // Those writes may have been held up for long.
    verdict = confirmed(api, candidate);
  }
  if (!verdict) {
    unmark(*pod);
  } else if (read_again(api, *pod) && api.remove(resources::pods, pod->meta)) {
    context_.metrics.count(evictions, source_label(verdict->source.rule != nullptr));
  }
}

/// Left in place, the mark would make a Job take the pod's own failure for a disruption.
void Evictor::unmark(const ExtendedPod& pod) {
  const auto fresh = read_again(context_.api, pod);
  if (!fresh || fresh->mark != ExtendedPod::Mark::ours) return;
  context_.api.patch(resources::pods, fresh->meta, unmarking_patch(*fresh), Patch::strategic,
                     "status");
  report_cancelled(*fresh);
}

void Evictor::report_cancelled(const ExtendedPod& pod) {
  context_.metrics.count(cancellations);
  context_.events.record(resources::pods, pod.meta, Severity::normal,
                         "DeviceTaintEvictionCancelled", "No device taint evicts the pod now");
}

void Evictor::report_waiting(const std::vector<EvictionCandidate>& waiting,
                             const std::stop_token& stop) {
  auto before = std::exchange(announced_, {});
  std::vector<const EvictionCandidate*> to_announce;
  for (const auto& candidate : waiting) {
    const auto& pod = candidate.pod->meta;
    // A distant deadline is checked each minute, since the wall clock may be set meanwhile.
    reconciler_.again_at(std::min(steady_time(candidate.verdict.due), after(1min)));
    const auto& announcement = announced_[pod.key()] = {pod.uid, candidate.verdict.due};
    if (before[pod.key()] != announcement) to_announce.push_back(&candidate);
  }
  in_parallel(to_announce, most_at_once, stop, [&](const EvictionCandidate* candidate) {
    const auto& verdict = candidate->verdict;
    context_.events.record(resources::pods, candidate->pod->meta, Severity::warning,
                           "DeviceTaintEvictionScheduled",
                           fmt::format("To be evicted at {}, since {}",
                                       core::format_timestamp(verdict.due), verdict.cause()));
  });
}

void Evictor::report_problems(const TextMap& problems) {
  auto before = std::exchange(reported_problems_, {});
  for (const auto& [name, problem] : problems) {
    const auto& rule = rules_.objects().at(name)->meta;
    reported_problems_[rule.uid] = problem;
    if (before[rule.uid] != problem)
      context_.events.record(resources::taint_rules, rule, Severity::warning,
                             "SelectorNotEvaluated", problem);
  }
}

}  // namespace polydra::controller::eviction
