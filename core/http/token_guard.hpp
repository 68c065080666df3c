#pragma once

#include <array>
#include <mutex>

#include "core/http/server.hpp"

namespace polydra::core {

/// Decides by its bearer token whether a request may pass. It remembers verdicts, and limits how
/// often clients that have never been allowed can cause a review. For any thread.
class TokenGuard {
 public:
  /// Returns a refusal, or nothing to allow. A refusal with status 503 says nothing of the token.
  using Review = std::function<std::optional<Page>(const std::string& token)>;

  explicit TokenGuard(Review review) : review_(std::move(review)) {}

  /// Returns a refusal, or nothing to let the request pass.
  std::optional<Page> check(const HttpRequest& request, TimePoint now);

 private:
  using Digest = std::array<unsigned char, 32>;
  struct Verdict {
    std::optional<Page> refusal;
    TimePoint expiry;
    /// Whether the last review that reached the API server allowed the token.
    bool trusted = false;
  };

  [[nodiscard]] bool may_review_unknown(const std::string& address, TimePoint now);
  void remember(const Digest& digest, Verdict verdict);

  const Review review_;
  std::mutex mutex_;
  std::map<Digest, Verdict> verdicts_;
  std::size_t unknown_in_review_ = 0;
  // Token buckets, each stored as the time at which it is full again.
  TimePoint full_for_all_{};
  std::map<std::string, TimePoint> full_by_address_;
};

/// A 401, with the header that says how to authenticate.
Page unauthorized_page(std::string body);

}  // namespace polydra::core
