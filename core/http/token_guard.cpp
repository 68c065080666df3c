#include "core/http/token_guard.hpp"

#include <openssl/sha.h>

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace polydra::core {
namespace {

constexpr Duration allowed_for = 60s;
constexpr Duration refused_for = 10s;
constexpr Duration undecided_for = 2s;
constexpr std::size_t most_verdicts = 256;
// The other threads stay free for tokens that are known, however slow the API server is.
constexpr std::size_t most_unknown_in_review = guard_threads / 2;

struct ReviewRate {
  Duration interval;
  int burst;

  [[nodiscard]] bool allows(TimePoint full, TimePoint now) const {
    return full <= now + interval * (burst - 1);
  }
  void spend(TimePoint& full, TimePoint now) const { full = std::max(full, now) + interval; }
};

// One address gets only a part, so that it cannot keep a scraper's new token from being reviewed.
constexpr ReviewRate rate_for_all{1s, 30};
constexpr ReviewRate rate_by_address{5s, 10};

std::string bearer_token_in(std::string_view authorization) {
  constexpr std::string_view scheme = "bearer ";
  if (lower_case(authorization.substr(0, scheme.size())) != scheme) return "";
  return std::string(trimmed(authorization.substr(scheme.size())));
}

}  // namespace

Page unauthorized_page(std::string body) {
  return {.body = std::move(body), .status = 401, .headers = {{"WWW-Authenticate", "Bearer"}}};
}

std::optional<Page> TokenGuard::check(const HttpRequest& request, TimePoint now) {
  const auto token = bearer_token_in(request.authorization);
  if (token.empty()) {
    return unauthorized_page(
        "the request has no bearer token; send \"Authorization: Bearer TOKEN\" with the token of "
        "an account that may get the non-resource URL /metrics\n");
  }
  Digest digest{};
  if (SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(), digest.data()) ==
      nullptr) {
    throw Error("OpenSSL cannot compute the SHA-256 of a token");
  }

  std::unique_lock lock(mutex_);
  const auto known = verdicts_.find(digest);
  if (known != verdicts_.end() && now < known->second.expiry) return known->second.refusal;
  const bool was_trusted = known != verdicts_.end() && known->second.trusted;
  if (!was_trusted && !may_review_unknown(request.address, now)) {
    return Page{
        .body = "too many unknown tokens were sent to this port; try again shortly\n",
        .status = 429,
        .headers = {{"Retry-After", std::to_string(whole_seconds(rate_by_address.interval))}}};
  }
  const std::size_t share = was_trusted ? 0 : 1;
  unknown_in_review_ += share;
  lock.unlock();
  std::optional<Page> refusal;
  try {
    refusal = review_(token);
  } catch (...) {
    lock.lock();
    unknown_in_review_ -= share;
    throw;
  }
  lock.lock();
  unknown_in_review_ -= share;
  if (!refusal) {
    remember(digest, {refusal, now + allowed_for, true});
  } else if (refusal->status == 503) {
    remember(digest, {refusal, now + undecided_for, was_trusted});
  } else {
    remember(digest, {refusal, now + refused_for, false});
  }
  return refusal;
}

bool TokenGuard::may_review_unknown(const std::string& address, TimePoint now) {
  if (unknown_in_review_ >= most_unknown_in_review || !rate_for_all.allows(full_for_all_, now))
    return false;
  // An address is added only with a review, so the rate for all bounds this map too.
  std::erase_if(full_by_address_, [&](const auto& bucket) { return bucket.second <= now; });
  auto& full = full_by_address_[address];
  if (!rate_by_address.allows(full, now)) return false;
  rate_by_address.spend(full, now);
  rate_for_all.spend(full_for_all_, now);
  return true;
}

void TokenGuard::remember(const Digest& digest, Verdict verdict) {
  verdicts_.insert_or_assign(digest, std::move(verdict));
  if (verdicts_.size() <= most_verdicts) return;
  // Refusals go first, so that wrong tokens cannot push out a scraper's.
  verdicts_.erase(std::ranges::min_element(verdicts_, {}, [](const auto& entry) {
    return std::pair(entry.second.trusted, entry.second.expiry);
  }));
}

}  // namespace polydra::core
