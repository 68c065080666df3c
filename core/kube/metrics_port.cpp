#include "core/kube/metrics_port.hpp"

#include "core/base/text.hpp"
#include "core/http/key_pair_files.hpp"
#include "core/http/token_guard.hpp"
#include "core/kube/token_review.hpp"

namespace polydra::core {
namespace {

// Null for plain HTTP.
std::shared_ptr<KeyPairFiles> key_pair_of(const MetricsSecurity& security) {
  const auto& [certificate, key, authentication] = security;
  if (certificate.empty() != key.empty()) {
    throw Error("metrics.tls_{} is set but metrics.tls_{} is not; set both, or neither",
                key.empty() ? "certificate" : "key", key.empty() ? "key" : "certificate");
  }
  if (!key.empty()) return std::make_shared<KeyPairFiles>(certificate, key);
  if (authentication == Authentication::none) return nullptr;
  throw Error(
      R"(metrics.authentication = "kubernetes" needs TLS, or tokens would cross the network in the )"
      "clear; set metrics.tls_certificate and metrics.tls_key");
}

}  // namespace

Page readiness_page(const std::vector<std::string>& problems,
                    const std::vector<std::string>& notes) {
  Page page{.body = problems.empty() ? "ok\n" : "", .status = problems.empty() ? 200 : 503};
  for (const auto& problem : problems) page.body += "not ready: " + printable(problem) + "\n";
  for (const auto& note : notes) page.body += "note: " + printable(note) + "\n";
  return page;
}

void require_usable(const MetricsSecurity& security) { key_pair_of(security); }

ServerOptions metrics_port_options(const Endpoint& endpoint, const MetricsSecurity& security,
                                   const std::vector<fs::path>& kubeconfigs,
                                   ApiClient::RequestObserver observer) {
  // The port is shared so that two agents can overlap on the host's network.
  ServerOptions options{.endpoint = endpoint, .setting = "metrics.listen", .shares_port = true};
  if (const auto files = key_pair_of(security)) {
    options.present_certificate = [files](SSL* connection) {
      return files->present_on(connection);
    };
  }
  if (security.authentication == Authentication::kubernetes) {
    const auto reviewer =
        std::make_shared<TokenReviewer>(find_cluster_access(kubeconfigs), std::move(observer));
    const auto guard = std::make_shared<TokenGuard>(
        [reviewer](const std::string& token) { return reviewer->review(token); });
    options.guard = [guard](const HttpRequest& request) {
      return guard->check(request, Clock::now());
    };
  }
  return options;
}

}  // namespace polydra::core
