#include "core/status/status_server.hpp"

#include "core/base/text.hpp"
#include "core/kube/metrics_port.hpp"
#include "core/status/page/status_page.hpp"

namespace polydra::core {
namespace {

void require_api_server_for_tokens(const Config& config) {
  if (config.metrics_security.authentication == Authentication::none || uses_api_server(config))
    return;
  throw Error(R"(metrics.authentication = "kubernetes" needs an API server to review tokens; {})",
              config.mode == Mode::standalone
                  ? R"(standalone mode has none, so set it to "none")"
                  : R"(set kubernetes.kubeconfig, or set it to "none")");
}

ServerOptions status_port_options(const Config& config, Statistics& statistics) {
  if (!config.listen) throw Error("metrics.listen is empty");
  require_api_server_for_tokens(config);
  return metrics_port_options(*config.listen, config.metrics_security,
                              config.kubernetes.kubeconfigs,
                              [&statistics](const Request& request, long status) {
                                statistics.count_request(request.method, request.path, status);
                              });
}

Page liveness_page(const std::vector<std::string>& problems) {
  Page page{.body = problems.empty() ? "ok\n" : "", .status = problems.empty() ? 200 : 503};
  for (const auto& problem : problems) page.body += "not live: " + printable(problem) + "\n";
  return page;
}

Routes routes_of(const StatusSources& sources, Authentication authentication) {
  // Probes need no token, and a problem or a note may name a tenant's claim or pod.
  const bool is_private = authentication != Authentication::none;
  const auto shown = [is_private](std::vector<std::string> problems) {
    if (is_private && !problems.empty())
      problems = {"the cause is not shown without a token; run `polydra doctor` on the node"};
    return problems;
  };
  Routes routes;
  routes["/healthz"].answer = [shown, problems = sources.liveness_problems](const auto&) {
    return liveness_page(shown(problems()));
  };
  routes["/readyz"].answer = [shown, is_private, sources](const auto&) {
    auto readiness = sources.readiness();
    if (is_private) readiness.notes.clear();
    return readiness_page(shown(readiness.problems), readiness.notes);
  };
  const auto metrics = [sources](const auto&) {
    return Page{render_metrics(sources.report(), sources.statistics), metrics_type};
  };
  const auto status_page = [sources](const HttpRequest& request) {
    const auto refresh =
        request.parameters.contains(paused_parameter) ? Refresh::paused : Refresh::automatic;
    return Page{.body = render_status_page(sources.report(), refresh),
                .type = "text/html; charset=utf-8",
                .headers = {{"Content-Security-Policy",
                             "default-src 'none'; style-src 'unsafe-inline'; img-src data:"}}};
  };
  routes["/metrics"] = {.answer = metrics, .guarded = true};
  routes["/"] = {.answer = status_page, .guarded = true, .parameters = {paused_parameter}};
  return routes;
}

}  // namespace

void check_metrics_security(const Config& config) {
  if (!config.listen) return;
  require_api_server_for_tokens(config);
  require_usable(config.metrics_security);
}

StatusServer::StatusServer(const Config& config, const StatusSources& sources)
    : HttpServer(status_port_options(config, sources.statistics),
                 routes_of(sources, config.metrics_security.authentication)) {}

}  // namespace polydra::core
