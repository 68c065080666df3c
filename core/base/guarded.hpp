#pragma once

#include <mutex>
#include <utility>

namespace polydra::core {

/// A value that one thread replaces and others copy.
template <class Value>
class Guarded {
 public:
  Guarded() = default;
  explicit Guarded(Value value) : value_(std::move(value)) {}

  Value get() const {
    const std::lock_guard lock(mutex_);
    return value_;
  }

  /// Returns the previous one.
  Value set(Value value) {
    const std::lock_guard lock(mutex_);
    return std::exchange(value_, std::move(value));
  }

 private:
  mutable std::mutex mutex_;
  Value value_{};
};

}  // namespace polydra::core
