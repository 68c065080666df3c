// Deadlines, waits and timestamps.
#pragma once

#include <chrono>
#include <ctime>
#include <optional>
#include <stop_token>
#include <string>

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

/// Between 75 % and 125 % of the delay, so that a fleet of nodes does not act in step.
Duration jittered(Duration delay);

/// From nothing up to the limit, for when a whole fleet is set off by the same event.
Duration random_up_to(Duration limit);

/// Returns false if the wait was cut short by a request to stop.
bool pause_for(Duration delay, const std::stop_token& stop);

class Backoff {
 public:
  Backoff(Duration first, Duration longest) : first_(first), longest_(longest), next_(first) {}

  Duration next();
  void reset() { next_ = first_; }

 private:
  Duration first_;
  Duration longest_;
  Duration next_;
};

/// RFC 3339, in UTC and whole seconds.
std::string format_timestamp(std::time_t time);

/// RFC 3339, with any fraction and offset.
std::optional<std::time_t> parse_timestamp(const std::string& text);

}  // namespace polydra::core
