#include "core/status/status_server.hpp"

#include <httplib.h>

#include "core/status/status_page.hpp"
#include "core/util/error.hpp"
#include "core/util/text.hpp"

namespace polydra::core {
namespace {

constexpr const char* plain_text = "text/plain; charset=utf-8";

void answer_readiness(const Readiness& readiness, httplib::Response& response) {
  std::string body = readiness.problems.empty() ? "ok\n" : "";
  for (const auto& problem : readiness.problems) body += "not ready: " + printable(problem) + "\n";
  for (const auto& note : readiness.notes) body += "note: " + printable(note) + "\n";
  response.status = readiness.problems.empty() ? 200 : 503;
  response.set_content(body, plain_text);
}

// Given a whole text, the library would answer a browser with Brotli at its slowest setting, which
// takes seconds and tens of megabytes on a large node.
void set_uncompressed(httplib::Response& response, std::string text, const char* type) {
  const auto size = text.size();
  response.set_content_provider(
      size, type,
      [text = std::move(text)](std::size_t offset, std::size_t length, httplib::DataSink& sink) {
        return offset < text.size() &&
               sink.write(text.data() + offset, std::min(length, text.size() - offset));
      });
}

}  // namespace

StatusServer::StatusServer(const Endpoint& endpoint, const StatusSources& sources)
    : server_(std::make_unique<httplib::Server>()) {
  server_->new_task_queue = [] { return new httplib::ThreadPool(3); };
  // With so few threads, no client may keep one for long.
  server_->set_keep_alive_max_count(1);
  server_->set_keep_alive_timeout(1);
  server_->set_read_timeout(1);
  server_->set_payload_max_length(kib);
  // The library passes ranges on unchecked, and no answer stays the same for a second request.
  server_->set_pre_routing_handler([](const auto& request, auto& response) {
    if (request.ranges.empty()) return httplib::Server::HandlerResponse::Unhandled;
    response.status = 416;
    return httplib::Server::HandlerResponse::Handled;
  });
  server_->Get("/healthz",
               [](const auto&, auto& response) { response.set_content("ok\n", plain_text); });
  server_->Get("/readyz", [sources](const auto&, auto& response) {
    answer_readiness(sources.readiness(), response);
  });
  server_->Get("/metrics", [sources](const auto&, auto& response) {
    set_uncompressed(response, render_metrics(sources.report(), sources.statistics),
                     "text/plain; version=0.0.4; charset=utf-8");
  });
  server_->Get("/", [sources](const auto& request, auto& response) {
    const auto refresh = request.has_param(paused_parameter) ? Refresh::paused : Refresh::automatic;
    response.set_header("Content-Security-Policy",
                        "default-src 'none'; style-src 'unsafe-inline'; img-src data:");
    set_uncompressed(response, render_status_page(sources.report(), refresh),
                     "text/html; charset=utf-8");
  });
  server_->set_default_headers(
      {{"X-Content-Type-Options", "nosniff"}, {"Cache-Control", "no-store"}});
  // The library sets SO_REUSEPORT, which lets two agents overlap on the host's network.
  if (!server_->bind_to_port(endpoint.host, endpoint.port)) {
    throw Error("cannot listen on {}:{}, which is in use or not this machine's; set metrics.listen",
                endpoint.host, endpoint.port);
  }
  thread_ = std::jthread([this] {
    server_->listen_after_bind();
    ended_ = true;
  });
}

StatusServer::~StatusServer() {
  // A stop that comes before the loop has begun would be lost.
  while (!server_->is_running() && !ended_) std::this_thread::yield();
  server_->stop();
}

}  // namespace polydra::core
