#include "controller/cli/webhooks.hpp"

namespace polydra::controller {
namespace {

constexpr Metric bad_requests{"wiring_bad_requests_total",
                              "Requests whose body was no AdmissionReview."};

// Well within the 10 s that the API server waits, so that the pod's owner learns the cause.
constexpr Duration lookup_time = 3s;

template <class Webhook>
wiring::TlsServer::Handler handler_for(Webhook& webhook, Metrics& metrics) {
  return [&](const std::string& body) -> core::Page {
    try {
      return {to_text(webhook.decide(wiring::parse_review(body))), "application/json"};
    } catch (const Error& error) {
      metrics.count(bad_requests);
      return {.body = fmt::format("{}\n", error.what()), .status = 400};
    }
  };
}

}  // namespace

Webhooks::Webhooks(const Config& config, core::ApiClient::Tally tally, Caches& caches,
                   Metrics& metrics)
    : metrics_(metrics),
      client_(core::find_cluster_access(config.kubeconfigs), {}, std::move(tally)),
      api_(
          client_, {}, [] {}, lookup_time),
      injector_(config.wiring.enabled
                    ? std::make_unique<wiring::Injector>(api_, metrics, config.wiring)
                    : nullptr),
      converter_(config.tpu_limits.enabled ? std::make_unique<tpu_limits::Converter>(
                                                 api_, caches, metrics, config.tpu_limits)
                                           : nullptr),
      keeper_(client_, metrics, config.wiring, config.own_namespace),
      server_(
          config.wiring.listen, [this] { return keeper_.serving(); }, handlers()) {
  metrics_.count(bad_requests, {}, 0);
}

wiring::TlsServer::Handlers Webhooks::handlers() {
  wiring::TlsServer::Handlers by_path;
  if (injector_) by_path["/wire"] = handler_for(*injector_, metrics_);
  if (converter_) by_path["/tpu-limits"] = handler_for(*converter_, metrics_);
  return by_path;
}

}  // namespace polydra::controller
