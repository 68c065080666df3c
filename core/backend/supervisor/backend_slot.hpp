#pragma once

#include <memory>

#include "core/backend/supervisor/backend.hpp"
#include "core/base/error.hpp"

namespace polydra::core {

/// Where a driver's backend is found while it works, and why not while it does not.
class BackendSlot {
 public:
  void fill(std::shared_ptr<Backend> backend) {
    const std::lock_guard lock(mutex_);
    backend_ = std::move(backend);
    filled_.notify_all();
  }

  void vacate(std::string reason) {
    const std::lock_guard lock(mutex_);
    backend_.reset();
    reason_ = std::move(reason);
  }

  /// Null while it is down.
  std::shared_ptr<Backend> get() {
    const std::lock_guard lock(mutex_);
    return is_working() ? backend_ : nullptr;
  }

  /// Throws with the reason if it is still down at the deadline.
  std::shared_ptr<Backend> wait(TimePoint deadline, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    if (filled_.wait_until(lock, stop, deadline, [&] { return is_working(); })) return backend_;
    throw Error("{}", backend_ ? "the backend's process has just died" : reason_);
  }

  /// Whether the backend, as last described, has an unprepare. True if it never was described.
  std::atomic<bool> cleans_up = true;

 private:
  [[nodiscard]] bool is_working() const { return backend_ && !backend_->process().death(); }

  std::mutex mutex_;
  std::condition_variable_any filled_;
  std::shared_ptr<Backend> backend_;
  std::string reason_ = "the backend has not started yet";
};

}  // namespace polydra::core
