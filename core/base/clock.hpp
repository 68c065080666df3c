#pragma once

#include <chrono>
#include <stop_token>

namespace polydra::core {

using namespace std::chrono_literals;

using Clock = std::chrono::steady_clock;
using Duration = Clock::duration;
using TimePoint = Clock::time_point;

inline constexpr TimePoint never = TimePoint::max();

inline TimePoint after(Duration delay) { return Clock::now() + delay; }

inline auto whole_seconds(Duration duration) {
  return std::chrono::duration_cast<std::chrono::seconds>(duration).count();
}

/// When to give up: at the deadline, or when asked to stop.
struct CallContext {
  TimePoint deadline;
  std::stop_token stop{};
};

}  // namespace polydra::core
