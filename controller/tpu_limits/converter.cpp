#include "controller/tpu_limits/converter.hpp"

#include <numeric>

#include "core/base/clock.hpp"

namespace polydra::controller::tpu_limits {
namespace {

constexpr Metric reviews_counter{"tpu_limits_reviews_total",
                                 "Pods with a TPU limit that the webhook was asked about."};

constexpr Duration longest_wait_for_lists = 3s;

Json admitting_unconverted(const rank_injection::Review& review, const std::string& cause) {
  const auto warning = fmt::format(
      "the pod keeps its TPU limit, and so may get chips that do not work together: {}", cause);
  log::warn("tpu_limits: in the namespace {}: {}", quote(text_of(review.request, "namespace")),
            warning);
  return rank_injection::admitting(review, Json::array(), {warning});
}

}  // namespace

Converter::Converter(Api& api, Caches& caches, Metrics& metrics, TpuLimitSettings settings)
    : api_(api),
      metrics_(metrics),
      settings_(std::move(settings)),
      classes_(caches.of<LimitClass>()),
      nodes_(caches.of<TpuNode>()) {
  for (const auto* result : {"converted", "unchanged", "refused", "failed"})
    metrics_.count(reviews_counter, {{"result", result}}, 0);
}

Json Converter::decide(const rank_injection::Review& review) {
  const auto& pod = member(review.request, "object");
  if (const auto field = omitted_field(pod); review.pod && !field.empty()) {
    return counted(
        "failed",
        admitting_unconverted(review, fmt::format("the pod's {} is too large to be read", field)));
  }
  const auto limits = limits_in(pod, settings_.driver);
  if (limits.empty()) return rank_injection::admitting(review, Json::array(), {});
  if (!review.pod) {
    // `kubectl apply` puts the limits back into a converted pod, which the API server would refuse.
    const bool same = restores_limits(pod, member(review.request, "oldObject"), limits[0]);
    return rank_injection::admitting(review, same ? removal_patch(pod, limits[0]) : Json::array(),
                                     {});
  }
  try {
    if (limits.size() > 1) {
      throw Refusal("the pod asks for TPUs both as {} and as {}; use one of the two names",
                    limits[0], limits[1]);
    }
    return convert(review, limits[0]);
  } catch (const Refusal& refusal) {
    return counted("refused", rank_injection::refusing(review, 400, refusal.what()));
  } catch (const Error& error) {
    // A role or a quota from before this job existed must not keep every TPU pod from running.
    const auto* refused = dynamic_cast<const ApiError*>(&error);
    return counted("failed", refused != nullptr && refused->status() == 403
                                 ? admitting_unconverted(review, error.what())
                                 : rank_injection::refusing(review, 500, error.what()));
  }
}

Json Converter::convert(const rank_injection::Review& review, const std::string& resource) {
  if (!wait_for_first_lists()) {
    return counted("failed", admitting_unconverted(
                                 review, "the controller cannot list nodes and deviceclasses"));
  }
  const auto& pod = member(review.request, "object");
  const auto unchanged = [&] {
    return counted("unchanged", rank_injection::admitting(review, Json::array(), {}));
  };
  const auto device_class = class_behind(resource, classes_.all());
  // A pod that names its node passes the scheduler by, and no one would allocate its claim.
  if (!device_class || !text_of(member(pod, "spec"), "nodeName").empty()) return unchanged();
  if (resource == tpu_resource && may_use_device_plugin(pod, nodes_.all())) return unchanged();
  const auto layout = lay_out(review.pod.value(), resource);
  // The rank-injection webhook would look for the template, which a dry run must not create.
  const bool gets_ranks = review.pod.value().meta.labels.contains(rank_injection::profile_label);
  if (review.dry_run && gets_ranks) return unchanged();
  const auto name = ensure_template(review, *device_class, layout);
  return counted("converted",
                 rank_injection::admitting(review, conversion_patch(pod, resource, layout, name),
                                           layout.warnings));
}

std::string Converter::ensure_template(const rank_injection::Review& review,
                                       const LimitClass& device_class, const Layout& layout) {
  const auto devices = claim_devices(layout, device_class.meta.name, settings_.driver);
  // With the UID, a class that is made anew never meets a template that is going with the old one.
  const auto name = core::with_digest(
      fmt::format("polydra-tpu-{}",
                  std::reduce(layout.request_sizes.begin(), layout.request_sizes.end())),
      to_text(devices) + device_class.meta.uid);
  const auto namespace_name = text_of(review.request, "namespace");
  if (review.dry_run || api_.find(resources::claim_templates, {namespace_name, name})) return name;
  Json object;
  object["metadata"] = {{"namespace", namespace_name}, {"name", name}};
  object["metadata"]["labels"]["app.kubernetes.io/managed-by"] = field_manager;
  object["metadata"]["ownerReferences"].push_back(owner_json(
      {"resource.k8s.io/v1", "DeviceClass", device_class.meta.name, device_class.meta.uid}));
  object["spec"]["spec"]["devices"] = devices;
  try {
    api_.create(resources::claim_templates, std::move(object));
  } catch (const ApiError& error) {
    if (error.status() != 409) throw;  // Another of the same Job's pods came first.
  }
  return name;
}

// Once they have listed, a broken watch is no reason to refuse pods: neither kind changes often.
bool Converter::wait_for_first_lists() {
  const auto deadline = after(longest_wait_for_lists);
  while (!has_listed_ && !(classes_.has_synced() && nodes_.has_synced())) {
    if (Clock::now() >= deadline) return false;
    core::pause_for(20ms, {});
  }
  has_listed_ = true;
  return true;
}

Json Converter::counted(const char* result, Json answer) {
  metrics_.count(reviews_counter, {{"result", result}});
  return answer;
}

}  // namespace polydra::controller::tpu_limits
