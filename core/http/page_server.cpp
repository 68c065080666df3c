#include "core/http/page_server.hpp"

#include <httplib.h>

#include "core/util/error.hpp"
#include "core/util/text.hpp"

namespace polydra::core {
namespace {

// Given a whole text, the library would answer a browser with Brotli at its slowest setting, which
// takes seconds and tens of megabytes on a large node.
void answer_with(Page page, httplib::Response& response) {
  response.status = page.status;
  for (const auto& [name, value] : page.headers) response.set_header(name, value);
  const auto size = page.body.size();
  if (size == 0) return;
  response.set_content_provider(
      size, page.type,
      [text = std::move(page.body)](std::size_t offset, std::size_t length,
                                    httplib::DataSink& sink) {
        return offset < text.size() &&
               sink.write(text.data() + offset, std::min(length, text.size() - offset));
      });
}

}  // namespace

Page readiness_page(const std::vector<std::string>& problems,
                    const std::vector<std::string>& notes) {
  Page page{.body = problems.empty() ? "ok\n" : "", .status = problems.empty() ? 200 : 503};
  for (const auto& problem : problems) page.body += "not ready: " + printable(problem) + "\n";
  for (const auto& note : notes) page.body += "note: " + printable(note) + "\n";
  return page;
}

PageServer::PageServer(const Endpoint& endpoint, const Pages& pages)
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
  for (const auto& page : pages) {
    server_->Get(page.first, [make = page.second](const auto& request, auto& response) {
      std::set<std::string> parameters;
      for (const auto& parameter : request.params) parameters.insert(parameter.first);
      answer_with(make(parameters), response);
    });
  }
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

PageServer::~PageServer() {
  // A stop that comes before the loop has begun would be lost.
  while (!server_->is_running() && !ended_) std::this_thread::yield();
  server_->stop();
}

}  // namespace polydra::core
