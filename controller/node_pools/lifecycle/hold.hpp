#pragma once

#include "controller/objects/basics.hpp"
#include "core/base/backoff.hpp"

namespace polydra::controller::pools {

/// A wait that grows each time it is renewed.
class Hold {
 public:
  Hold(Duration first, Duration longest) : backoff_(first, longest) {}

  void renew(Duration at_least = {}) { until_ = after(std::max(backoff_.next(), at_least)); }
  void clear() {
    backoff_.reset();
    until_ = {};
  }

  [[nodiscard]] TimePoint until() const { return until_; }
  [[nodiscard]] bool lasts() const { return Clock::now() < until_; }

 private:
  core::Backoff backoff_;
  TimePoint until_{};
};

}  // namespace polydra::controller::pools
