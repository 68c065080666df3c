#pragma once

#include "core/http/server.hpp"
#include "core/kube/api_client.hpp"

namespace polydra::core {

/// Asks the API server whose a token is, and whether that user may get /metrics. For any thread.
class TokenReviewer {
 public:
  /// With connections of its own, so that the port's clients cannot hold up a prepare or the Lease.
  TokenReviewer(ClusterAccess access, ApiClient::RequestObserver observer)
      : api_(std::move(access), {}, std::move(observer)) {}

  /// Returns a 401 or 403, a 503 if the API server cannot be asked, or nothing to allow.
  std::optional<Page> review(const std::string& token);

 private:
  std::optional<Page> ask(const std::string& token);
  Page undecided(const Error& error, std::string_view advice);

  ApiClient api_;
  std::mutex mutex_;
  TimePoint next_warning_{};
};

}  // namespace polydra::core
