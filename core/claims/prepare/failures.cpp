#include "core/claims/prepare/failures.hpp"

#include <algorithm>

namespace polydra::core {
namespace {

// The kubelet tries again within 90 s for as long as the pod exists.
constexpr auto lifetime = 3min;
constexpr std::size_t most_kept = 256;

}  // namespace

bool Failures::add(Failure failure) {
  const std::lock_guard lock(mutex_);
  expire();
  const auto uid = failure.claim.ref.uid;
  const auto earlier = by_uid_.find(uid);
  const bool is_new = earlier == by_uid_.end() || earlier->second.cause != failure.cause;
  if (earlier != by_uid_.end() || by_uid_.size() < most_kept)
    by_uid_.insert_or_assign(uid, std::move(failure));
  return is_new;
}

void Failures::erase(const std::string& uid) {
  const std::lock_guard lock(mutex_);
  by_uid_.erase(uid);
}

std::vector<Failure> Failures::current() {
  const std::lock_guard lock(mutex_);
  expire();
  std::vector<Failure> failures;
  failures.reserve(by_uid_.size());
  for (const auto& entry : by_uid_) failures.push_back(entry.second);
  return failures;
}

void Failures::expire() {
  std::erase_if(by_uid_,
                [](const auto& entry) { return Clock::now() - entry.second.time > lifetime; });
}

}  // namespace polydra::core
