#pragma once

#include <memory>
#include <stop_token>
#include <string>

namespace polydra::tpu {

/// Plain HTTP GET, never through a proxy or a redirect. For one thread.
///
/// libcurl brings some thirty libraries with it, so it is loaded by the first client and costs
/// nothing on nodes that never ask.
class HttpClient {
 public:
  struct Response {
    long status = 0;
    std::string body;
  };

  /// Sends `header` with each request, and abandons a request once `stop` is requested.
  HttpClient(const std::string& header, std::stop_token stop);
  ~HttpClient();

  /// Throws std::runtime_error if there is no complete response.
  Response get(const std::string& url);

 private:
  struct Session;
  std::unique_ptr<Session> session_;
};

}  // namespace polydra::tpu
