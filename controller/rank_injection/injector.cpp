#include "controller/rank_injection/injector.hpp"

namespace polydra::controller::rank_injection {
namespace {

constexpr Metric reviews_counter{"wiring_reviews_total",
                                 "Pods that the webhook was asked about, by profile and result."};
constexpr Metric review_time{"wiring_review_seconds_total",
                             "Time that those took, with their look-ups."};

// A look-up that starts by then ends within the 10 s that the API server waits.
constexpr Duration last_lookup_start = 6s;

}  // namespace

Injector::Injector(Api& api, Metrics& metrics, const WiringSettings& settings)
    : profiles_(load_profiles(settings.profile_dir)), metrics_(metrics), api_(api) {
  for (const auto& profile : profiles_) {
    for (const auto* result : {"wired", "refused", "failed"})
      metrics_.count(reviews_counter, {{"profile", profile.first}, {"result", result}}, 0);
  }
}

Json Injector::decide(const Review& review) {
  if (!review.pod) return admitting(review, {});
  const auto& pod = *review.pod;
  const auto started = Clock::now();
  const auto finish = [&](const char* result, const std::string& details) {
    // An unknown profile is left out, since each name that a tenant made up would add a series.
    const auto label = pod.meta.label(profile_label);
    metrics_.count(reviews_counter,
                   {{"profile", profiles_.contains(label) ? label : ""}, {"result", result}});
    metrics_.count(review_time, {}, std::chrono::duration<double>(Clock::now() - started).count());
    if (!details.empty() && !review.dry_run)
      log::info("wiring: in the namespace {}: {}", quote(pod.meta.namespace_name), details);
  };
  try {
    require_whole(review);
    const auto lookup = cluster_lookup(api_, pod.meta.namespace_name, after(last_lookup_start));
    const auto plan = plan_injection(pod, profiles_, lookup);
    const bool adds = std::ranges::any_of(
        plan.containers, [](const InjectedContainer& one) { return !one.added.empty(); });
    finish(adds ? "wired" : "unchanged", "");
    return admitting(review, plan);
  } catch (const Refusal& refusal) {
    finish("refused", refusal.what());
    return refusing(review, 400, refusal.what());
  } catch (const Error& error) {
    const auto message = fmt::format("cannot inject ranks into the pod {} for now: {}",
                                     quote(pod.name), error.what());
    finish("failed", message);
    return refusing(review, 500, message);
  }
}

}  // namespace polydra::controller::rank_injection
