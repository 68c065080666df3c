#include "controller/cli/webhooks.hpp"

namespace polydra::controller {
namespace {

constexpr Metric bad_requests{"wiring_bad_requests_total",
                              "Requests whose body was no AdmissionReview."};

// Well within the 10 s that the API server waits, so that the pod's owner learns the cause.
constexpr Duration lookup_time = 3s;

constexpr std::size_t webhook_threads = 16;

core::ServerOptions webhook_port_options(const core::Endpoint& endpoint,
                                         const rank_injection::CertificateRotator& keeper) {
  const auto present = [&keeper](SSL* connection) {
    const auto certificate = keeper.serving();
    return certificate && certificate->present_on(connection);
  };
  // The API server takes a pod of up to 3 MiB, and wraps it. The pods of a Job come all at once,
  // and none of their connections should be dropped for the next.
  return {.endpoint = endpoint,
          .setting = "wiring.listen",
          .present_certificate = present,
          .limits = {.body_size = 4 * core::mib, .connections = 512, .protected_age = 1s}};
}

template <class Webhook>
core::Route route_for(Webhook& webhook, Metrics& metrics) {
  const auto answer = [&](const core::HttpRequest& request) -> core::Page {
    try {
      return {to_text(webhook.decide(rank_injection::parse_review(request.body))),
              "application/json"};
    } catch (const Error& error) {
      metrics.count(bad_requests);
      return {.body = fmt::format("{}\n", error.what()), .status = 400};
    }
  };
  return {.answer = answer, .kind = core::Route::Kind::json_post, .threads = webhook_threads};
}

}  // namespace

Webhooks::Webhooks(const Config& config, core::ApiClient::RequestObserver observer, Caches& caches,
                   Metrics& metrics)
    : metrics_(metrics),
      client_(core::find_cluster_access(config.kubeconfigs), {}, std::move(observer)),
      api_(
          client_, {}, [] {}, lookup_time),
      injector_(config.wiring.enabled
                    ? std::make_unique<rank_injection::Injector>(api_, metrics, config.wiring)
                    : nullptr),
      converter_(config.tpu_limits.enabled ? std::make_unique<tpu_limits::Converter>(
                                                 api_, caches, metrics, config.tpu_limits)
                                           : nullptr),
      keeper_(client_, metrics, config.wiring, config.own_namespace),
      server_(webhook_port_options(config.wiring.listen, keeper_), routes()) {
  metrics_.count(bad_requests, {}, 0);
}

core::Routes Webhooks::routes() {
  core::Routes by_path;
  if (injector_) by_path["/wire"] = route_for(*injector_, metrics_);
  if (converter_) by_path["/tpu-limits"] = route_for(*converter_, metrics_);
  return by_path;
}

}  // namespace polydra::controller
