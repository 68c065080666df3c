// The module tpu/http.so, which asks the metadata server. It links libcurl, which brings some
// thirty libraries with it.
#pragma once

#include <functional>
#include <stop_token>
#include <string>

namespace polydra::tpu {

struct HttpResponse {
  long status = 0;
  std::string body;
};

/// Gets a URL, without a proxy or redirects and within limits on size and time. It throws
/// std::runtime_error if there is no complete response. Not thread-safe.
using HttpClient = std::function<HttpResponse(const std::string& url)>;

struct HttpModule {
  const char* release;
  /// The client sends `header` with each request, and abandons a request once `stop` is requested.
  HttpClient (*make_client)(const char* header, const std::stop_token& stop);
};

}  // namespace polydra::tpu
