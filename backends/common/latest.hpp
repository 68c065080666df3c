#pragma once

#include <memory>
#include <mutex>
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

}  // namespace polydra::common
