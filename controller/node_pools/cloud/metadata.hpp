#pragma once

#include "controller/node_pools/cloud/http.hpp"

namespace polydra::controller::pools {

/// Google Cloud's metadata server. For one thread.
class Metadata {
 public:
  explicit Metadata(const std::string& host) : http_({.url = "http://" + host, .timeout = 10s}) {}

  /// Such as "instance/zone".
  std::string value(const std::string& path, const std::stop_token& stop);

  /// Kept, and renewed before it expires.
  const std::string& token(const std::stop_token& stop);
  void forget_token() { renew_at_ = expires_at_ = {}; }

 private:
  void renew_token(const std::stop_token& stop);

  HttpClient http_;
  std::string token_;
  TimePoint renew_at_{};
  TimePoint expires_at_{};
};

}  // namespace polydra::controller::pools
