#include "controller/eviction/evictor.hpp"

#include "core/kube/timestamps.hpp"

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

}  // namespace

Evictor::Evictor(const Context& context)
    : context_(context),
      reconciler_(context, "eviction"),
      pods_(reconciler_.follow<ExtendedPod>()),
      claims_(reconciler_.follow<AllocatedClaim>()),
      slices_(reconciler_.follow<DeviceSlice>()),
      rules_(reconciler_.follow<TaintRule>()),
      classes_(reconciler_.follow<ClassSelectors>()) {
  for (const bool from_rule : {false, true})
    context.metrics.count(evictions, source_label(from_rule), 0);
  context.metrics.count(cancellations, {}, 0);
  reconciler_.start([this](const std::stop_token& stop) { pass(stop); });
}

void Evictor::pass(const std::stop_token& stop) {
  const auto rules = rules_.all();
  Taints taints(slices_.all(), rules, classes_.all());
  const auto agenda = agenda_from(taints);
  context_.metrics.set(
      pending_evictions,
      {{TextMap{{"state", "due"}}, static_cast<double>(agenda.due.size())},
       {TextMap{{"state", "waiting"}}, static_cast<double>(agenda.waiting.size())}});
  context_.metrics.set(unusable_rules,
                       {{TextMap(), static_cast<double>(taints.problems().size())}});

  for (const auto& pod : agenda.to_unmark)
    reconciler_.attempt("pod " + pod->meta.key(), [&] { unmark(*pod); });
  for (const auto& suspicion : agenda.due)
    reconciler_.attempt("pod " + suspicion.pod->meta.key(), [&] { evict(suspicion); });
  for (const auto& pod : agenda.spared) {
    if (stop.stop_requested()) return;
    tell_cancelled(*pod);
  }
  tell_waiting(agenda.waiting, stop);
  tell_problems(taints.problems(), rules);
}

Evictor::Agenda Evictor::agenda_from(Taints& taints) const {
  Agenda agenda;
  for (const auto& [key, pod] : pods_.all()) {
    const auto claim = claims_.find(pod->claim().key());
    const auto verdict = claim ? verdict_on(*pod, *claim, taints) : std::nullopt;
    const bool due = verdict && verdict->is_due();
    if (verdict)
      (due ? agenda.due : agenda.waiting)
          .push_back({pod, *verdict, taints.node_of(verdict->device)});
    if (!due && pod->mark == ExtendedPod::Mark::ours) {
      agenda.to_unmark.push_back(pod);
    } else if (!verdict && told_times_.contains(pod->meta.uid)) {
      agenda.spared.push_back(pod);
    }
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
  const auto before = std::exchange(told_times_, {});
  for (const auto& [pod, verdict, node] : waiting) {
    if (stop.stop_requested()) return;
    // Sooner than due, if that is far off, since the wall clock may be set meanwhile.
    reconciler_.again_at(std::min(steady_time(verdict.due), after(1min)));
    told_times_[pod->meta.uid] = verdict.due;
    const auto told = before.find(pod->meta.uid);
    if (told != before.end() && told->second == verdict.due) continue;
    context_.events.record(resources::pods, pod->meta, Severity::warning,
                           "DeviceTaintEvictionScheduled",
                           fmt::format("To be evicted at {}, since {}",
                                       core::format_timestamp(verdict.due), verdict.cause()));
  }
}

void Evictor::tell_problems(const TextMap& problems, const Objects<TaintRule>& rules) {
  auto before = std::exchange(told_problems_, {});
  for (const auto& [name, problem] : problems) {
    const auto& rule = rules.at(name)->meta;
    told_problems_[rule.uid] = problem;
    if (before[rule.uid] != problem)
      context_.events.record(resources::taint_rules, rule, Severity::warning,
                             "SelectorNotEvaluated", problem);
  }
}

}  // namespace polydra::controller::eviction
