// The HTTP server of the metrics ports and the webhooks. Boost's headers are slow to compile, so
// only this directory sees them.
#pragma once

#include <openssl/types.h>

#include <functional>
#include <memory>
#include <set>

#include "core/config/values.hpp"

namespace polydra::core {

struct Page {
  std::string body;
  const char* type = "text/plain; charset=utf-8";
  int status = 200;
  TextMap headers{};
};

struct HttpRequest {
  /// Those of the route's parameters that the query names.
  std::set<std::string> parameters{};
  std::string body{};
  /// The value of the Authorization header.
  std::string authorization{};
  /// The client's IP address.
  std::string address{};
};

struct Route {
  enum class Kind {
    /// GET and HEAD. Requests that wait together with the same parameters share one answer.
    page,
    /// POST with a JSON body.
    json_post,
  };

  std::function<Page(const HttpRequest&)> answer;
  Kind kind = Kind::page;
  /// Whether the server's guard, if it has one, is asked first.
  bool guarded = false;
  /// The names of the query parameters that change the answer.
  std::vector<std::string> parameters{};
  /// How many calls of `answer` may run at once. No route waits for another's.
  std::size_t threads = 1;
};

/// By path.
using Routes = std::map<std::string, Route>;

struct ServerLimits {
  /// The request line and all headers together.
  std::size_t header_size = 32 * kib;
  std::size_t body_size = kib;
  /// Beyond this total, the largest bodies that are arriving or waiting are dropped.
  std::size_t all_bodies_size = 64 * mib;
  /// Beyond this total, the oldest responses that clients have not yet read are dropped.
  std::size_t all_responses_size = 32 * mib;
  std::size_t connections = 128;
  /// A younger connection is never dropped for a new one, which then waits in the backlog.
  Duration protected_age{};
  /// From the connection's start to the request's last byte.
  Duration request_time = 5s;
  /// For the guard, and again for the route. The client then gets 503.
  Duration handler_time = 15s;
  Duration response_time = 10s;
};

struct ServerOptions {
  Endpoint endpoint;
  /// The config key that gave the endpoint, for error messages.
  std::string setting;
  /// Whether another process may listen there too, by SO_REUSEPORT.
  bool shares_port = false;
  /// Turns TLS on. Called at each handshake, which fails if it returns false. It must not block.
  std::function<bool(SSL*)> present_certificate{};
  /// Returns a refusal, or nothing to let the request pass. It is called on up to `guard_threads`
  /// threads, and requests that wait together with the same Authorization header share one call.
  std::function<std::optional<Page>(const HttpRequest&)> guard{};
  ServerLimits limits{};
};

inline constexpr std::size_t guard_threads = 8;

/// Answers one request on each connection. One thread does all reading and writing and waits for no
/// client. Each call of a handler gets a thread, which ends with the call.
class HttpServer {
 public:
  /// Throws if it cannot listen.
  HttpServer(const ServerOptions& options, Routes routes);
  /// Finishes the requests that have begun.
  ~HttpServer();

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace polydra::core
