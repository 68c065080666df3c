#pragma once

#include <stop_token>
#include <string>

#include "tpu/curl.hpp"

namespace polydra::tpu {

/// Plain HTTP GET. For one thread.
class HttpClient {
 public:
  /// Sends `header` with each request, and abandons a request once `stop` is requested.
  HttpClient(const std::string& header, std::stop_token stop);

  /// Throws std::runtime_error if there is no complete response.
  Transfer::Response get(const std::string& url);

 private:
  std::stop_token stop_;
  Transfer transfer_;
};

}  // namespace polydra::tpu
