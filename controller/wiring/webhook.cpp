#include "controller/wiring/webhook.hpp"

#include "core/model/names.hpp"

namespace polydra::controller::wiring {
namespace {

constexpr Metric reviews_counter{"wiring_reviews_total",
                                 "Pods that the webhook was asked about, by profile and result."};
constexpr Metric review_time{"wiring_review_seconds_total",
                             "Time that those took, with their look-ups."};
constexpr Metric bad_requests{"wiring_bad_requests_total",
                              "Requests whose body was no AdmissionReview."};

// Together less than the 10 s that the API server waits, so that the pod's owner learns the cause.
constexpr Duration lookup_time = 3s;
constexpr Duration last_lookup_start = 6s;

}  // namespace

Webhook::Webhook(core::ClusterAccess access, core::ApiClient::Tally tally, Metrics& metrics,
                 const WiringSettings& settings, const std::string& own_namespace)
    : profiles_(load_profiles(settings.profile_dir)),
      metrics_(metrics),
      client_(std::move(access), {}, std::move(tally)),
      api_(
          client_, {}, [] {}, lookup_time),
      keeper_(client_, metrics, settings, own_namespace),
      server_(
          settings.listen, "/wire", [this] { return keeper_.serving(); },
          [this](const std::string& body) { return answer(body); }) {
  metrics_.count(bad_requests, {}, 0);
  for (const auto& profile : profiles_) {
    for (const auto* result : {"wired", "refused", "failed"})
      metrics_.count(reviews_counter, {{"profile", profile.first}, {"result", result}}, 0);
  }
}

core::Page Webhook::answer(const std::string& body) {
  try {
    return {to_text(decide(parse_review(body))), "application/json"};
  } catch (const Error& error) {
    metrics_.count(bad_requests);
    return {.body = fmt::format("{}\n", error.what()), .status = 400};
  }
}

Json Webhook::decide(const Review& review) {
  if (!review.pod) return admitting(review, {});
  const auto& pod = *review.pod;
  const auto started = Clock::now();
  const auto finish = [&](const char* result, const std::string& details) {
    // A tenant's own words would make a series each.
    const auto label = pod.meta.label(profile_label);
    metrics_.count(reviews_counter,
                   {{"profile", profiles_.contains(label) ? label : ""}, {"result", result}});
    metrics_.count(review_time, {}, std::chrono::duration<double>(Clock::now() - started).count());
    if (!details.empty() && !review.dry_run)
      log::info("wiring: in the namespace {}: {}", quote(pod.meta.namespace_name), details);
  };
  try {
    const auto plan = plan_wiring(pod, profiles_, cluster_lookup(pod.meta.namespace_name));
    const bool adds = std::any_of(plan.containers.begin(), plan.containers.end(),
                                  [](const WiredContainer& one) { return !one.added.empty(); });
    finish(adds ? "wired" : "unchanged", "");
    return admitting(review, plan);
  } catch (const Refusal& refusal) {
    finish("refused", refusal.what());
    return refusing(review, 400, refusal.what());
  } catch (const Error& error) {
    const auto message =
        fmt::format("cannot wire the pod {} for now: {}", quote(pod.name), error.what());
    finish("failed", message);
    return refusing(review, 500, message);
  }
}

Lookup Webhook::cluster_lookup(const std::string& namespace_name) {
  const auto find = [this, namespace_name, deadline = after(last_lookup_start)](
                        const Resource& resource, const std::string& name) -> std::optional<Json> {
    if (Clock::now() > deadline) throw Error("the API server is too slow with its look-ups");
    // Nothing has such a name, and it must not get into a path.
    if (!core::is_dns_subdomain(name) || !core::is_dns_label(namespace_name)) return std::nullopt;
    if (!api_.api_version(resource)) return std::nullopt;
    const bool is_global = resource.kind == resources::device_classes.kind;
    return api_.find(resource, {is_global ? "" : namespace_name, name});
  };
  return {find};
}

}  // namespace polydra::controller::wiring
