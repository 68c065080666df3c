// What the backends' threads have in common.
#pragma once

#include <pthread.h>

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <stop_token>
#include <utility>

namespace polydra::common {

/// A value that one thread replaces while others keep reading the one that they got.
template <class Value>
class Latest {
 public:
  void set(Value value) {
    auto next = std::make_shared<const Value>(std::move(value));
    const std::lock_guard lock(mutex_);
    value_ = std::move(next);
  }

  [[nodiscard]] std::shared_ptr<const Value> get() const {
    const std::lock_guard lock(mutex_);
    return value_;
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const Value> value_ = std::make_shared<const Value>();
};

/// Names the calling thread, for top and debuggers. The kernel takes up to 15 characters.
inline void name_thread(const char* name) { ::pthread_setname_np(::pthread_self(), name); }

/// Sleeps for `length`. Returns false, without waiting any longer, once `stop` is requested.
inline bool pause(std::chrono::milliseconds length, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, length, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace polydra::common
