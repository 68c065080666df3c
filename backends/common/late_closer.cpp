#include "common/late_closer.hpp"

namespace polydra::common {

void LateCloser::close(Descriptor descriptor) {
  const std::lock_guard lock(mutex_);
  waiting_.push_back(std::move(descriptor));
  if (!thread_.joinable()) thread_ = std::jthread([this](const auto& stop) { run(stop); });
  given_.notify_one();
}

void LateCloser::run(const std::stop_token& stop) {
  // The disk would otherwise take this before the sync that the agent is waiting for.
  constexpr std::chrono::milliseconds delay(20);
  std::unique_lock lock(mutex_);
  while (given_.wait(lock, stop, [&] { return !waiting_.empty(); })) {
    std::condition_variable_any().wait_for(lock, stop, delay, [] { return false; });
    auto due = std::exchange(waiting_, {});
    lock.unlock();
    due.clear();
    lock.lock();
  }
}

}  // namespace polydra::common
