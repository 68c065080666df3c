#include "core/status/status_server.hpp"

#include "core/status/status_page.hpp"

namespace polydra::core {
namespace {

Pages pages_of(const StatusSources& sources) {
  Pages pages;
  pages["/healthz"] = [](const auto&) { return Page{"ok\n"}; };
  pages["/readyz"] = [sources](const auto&) {
    const auto readiness = sources.readiness();
    return readiness_page(readiness.problems, readiness.notes);
  };
  pages["/metrics"] = [sources](const auto&) {
    return Page{render_metrics(sources.report(), sources.statistics), metrics_type};
  };
  pages["/"] = [sources](const auto& parameters) {
    const auto refresh =
        parameters.contains(paused_parameter) ? Refresh::paused : Refresh::automatic;
    return Page{.body = render_status_page(sources.report(), refresh),
                .type = "text/html; charset=utf-8",
                .headers = {{"Content-Security-Policy",
                             "default-src 'none'; style-src 'unsafe-inline'; img-src data:"}}};
  };
  return pages;
}

}  // namespace

StatusServer::StatusServer(const Endpoint& endpoint, const StatusSources& sources)
    : PageServer(endpoint, pages_of(sources)) {}

}  // namespace polydra::core
