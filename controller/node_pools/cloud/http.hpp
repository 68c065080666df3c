#pragma once

#include <memory>
#include <stop_token>

#include "controller/objects/basics.hpp"

namespace polydra::controller::pools {

/// Whether it is https, or else http to this machine.
bool is_safe_for_tokens(const std::string& url);

struct HttpAnswer {
  long status = 0;
  std::string body{};
  Duration retry_after{};
};

/// A connection to one server, kept between requests. It follows no redirects. For one thread.
class HttpClient {
 public:
  struct Server {
    std::string url;
    /// Empty for the system's.
    std::string ca_file{};
    /// Whether the environment's proxy may be used. It never is for plain http.
    bool proxied = false;
    Duration timeout = 30s;
  };

  explicit HttpClient(Server server);

  /// Throws only if there is no answer at all.
  HttpAnswer send(const char* method, const std::string& path, const std::string& header,
                  const std::string& body, const std::stop_token& stop);

 private:
  const Server server_;
  std::unique_ptr<void, void (*)(void*)> easy_;
};

}  // namespace polydra::controller::pools
