#include "controller/eviction/evictor.hpp"

#include "controller/runtime/parallel.hpp"
#include "core/base/timestamps.hpp"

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

/// All of them, since a newer generation in any one voids the others.
Objects<DeviceSlice> fresh_pool(Api& api, const Suspicion& suspicion) {
  const auto& device = suspicion.verdict.device;
  auto fields = "spec.driver=" + device.driver;
  if (suspicion.pool_node) fields += ",spec.nodeName=" + *suspicion.pool_node;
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

Taints fresh_taints(Api& api, const Suspicion& suspicion) {
  const auto& suspected = suspicion.verdict.source.rule;
  if (!suspected) return {fresh_pool(api, suspicion), {}, {}};
  const auto rule = read_fresh<TaintRule>(api, suspected->meta);
  if (!rule) return {{}, {}, {}};
  Objects<ClassSelectors> classes;
  if (!rule->class_name.empty()) {
    if (auto found = read_fresh<ClassSelectors>(api, {"", rule->class_name}))
      classes[rule->class_name] = std::make_shared<const ClassSelectors>(std::move(*found));
  }
  const bool by_names_alone = rule->class_name.empty() && rule->selectors.empty();
  return {by_names_alone ? Objects<DeviceSlice>() : fresh_pool(api, suspicion),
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
std::optional<Verdict> confirmed(Api& api, const Suspicion& suspicion) {
  const auto claim = read_fresh<AllocatedClaim>(api, suspicion.pod->claim());
  if (!claim) return std::nullopt;
  auto taints = fresh_taints(api, suspicion);
  auto verdict = verdict_on(*suspicion.pod, *claim, taints);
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
  const auto agenda = make_agenda();
  const auto problems = verdicts_.problems();
  context_.metrics.set(
      pending_evictions,
      {{TextMap{{"state", "due"}}, static_cast<double>(agenda.due.size())},
       {TextMap{{"state", "waiting"}}, static_cast<double>(agenda.waiting.size())}});
  context_.metrics.set(unusable_rules, {{TextMap(), static_cast<double>(problems.size())}});

  in_parallel(agenda.to_unmark, most_at_once, stop, [&](const auto& pod) {
    reconciler_.attempt("pod " + pod->meta.key(), [&] { unmark(*pod); });
  });
  in_parallel(agenda.due, most_at_once, stop, [&](const Suspicion& suspicion) {
    reconciler_.attempt("pod " + suspicion.pod->meta.key(), [&] { evict(suspicion); });
  });
  in_parallel(agenda.spared, most_at_once, stop, [&](const auto& pod) { tell_cancelled(*pod); });
  tell_waiting(agenda.waiting, stop);
  tell_problems(problems);
}

Evictor::Agenda Evictor::make_agenda() const {
  Agenda agenda;
  auto to_unmark = verdicts_.marked();
  for (const auto& [key, suspicion] : verdicts_.threatened()) {
    const bool due = suspicion.verdict.is_due();
    (due ? agenda.due : agenda.waiting).push_back(suspicion);
    if (due) to_unmark.erase(key);
  }
  for (const auto& [key, pod] : to_unmark) agenda.to_unmark.push_back(pod);
  for (const auto& [key, announcement] : announced_) {
    if (verdicts_.threatened().contains(key) || to_unmark.contains(key)) continue;
    const auto pod = pods_.objects().find(key);
    if (pod != pods_.objects().end() && pod->second->meta.uid == announcement.pod_uid)
      agenda.spared.push_back(pod->second);
  }
  std::sort(agenda.due.begin(), agenda.due.end(), [](const Suspicion& one, const Suspicion& other) {
    return one.verdict.due < other.verdict.due;
  });
  return agenda;
}

void Evictor::evict(const Suspicion& suspicion) {
  auto& api = context_.api;
  auto verdict = confirmed(api, suspicion);
  const auto pod = read_again(api, *suspicion.pod);
  if (!pod) return;
  if (verdict) {
    if (pod->mark == ExtendedPod::Mark::none)
      api.patch(resources::pods, pod->meta, marking_patch(*pod, verdict->cause()), Patch::strategic,
                "status");
    context_.events.record(resources::pods, pod->meta, Severity::warning,
                           "DeviceTaintManagerEviction", "Evicting, since " + verdict->cause());
    // Those writes may have been held up for long.
    verdict = confirmed(api, suspicion);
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
  tell_cancelled(*fresh);
}

void Evictor::tell_cancelled(const ExtendedPod& pod) {
  context_.metrics.count(cancellations);
  context_.events.record(resources::pods, pod.meta, Severity::normal,
                         "DeviceTaintEvictionCancelled", "No device taint evicts the pod now");
}

void Evictor::tell_waiting(const std::vector<Suspicion>& waiting, const std::stop_token& stop) {
  auto before = std::exchange(announced_, {});
  std::vector<const Suspicion*> news;
  for (const auto& suspicion : waiting) {
    const auto& pod = suspicion.pod->meta;
    // Sooner than due, if that is far off, since the wall clock may be set meanwhile.
    reconciler_.again_at(std::min(steady_time(suspicion.verdict.due), after(1min)));
    const auto& announcement = announced_[pod.key()] = {pod.uid, suspicion.verdict.due};
    if (before[pod.key()] != announcement) news.push_back(&suspicion);
  }
  in_parallel(news, most_at_once, stop, [&](const Suspicion* suspicion) {
    const auto& verdict = suspicion->verdict;
    context_.events.record(resources::pods, suspicion->pod->meta, Severity::warning,
                           "DeviceTaintEvictionScheduled",
                           fmt::format("To be evicted at {}, since {}",
                                       core::format_timestamp(verdict.due), verdict.cause()));
  });
}

void Evictor::tell_problems(const TextMap& problems) {
  auto before = std::exchange(told_problems_, {});
  for (const auto& [name, problem] : problems) {
    const auto& rule = rules_.objects().at(name)->meta;
    told_problems_[rule.uid] = problem;
    if (before[rule.uid] != problem)
      context_.events.record(resources::taint_rules, rule, Severity::warning,
                             "SelectorNotEvaluated", problem);
  }
}

}  // namespace polydra::controller::eviction
