// How long a command waits: until its --timeout, or until it is interrupted.
#pragma once

#include "controller/objects/meta.hpp"

namespace polydra::controller::kubectl {

/// From now on the first SIGINT, SIGTERM or SIGHUP only ends the waits, so that the command can
/// withdraw its request. The same signal again ends the process.
void catch_interruptions();

/// The signal that has been caught; 0 if none has.
int caught_signal();

class TimeLimit {
 public:
  /// A timeout of 0 never runs out.
  explicit TimeLimit(std::chrono::seconds timeout);

  [[nodiscard]] bool is_over() const { return caught_signal() != 0 || Clock::now() >= deadline_; }
  /// Returns false, at once, if the time is over. Otherwise there is time for another attempt.
  [[nodiscard]] bool pause(Duration delay) const;
  /// Such as "within 30 s", for a sentence about what has not happened.
  [[nodiscard]] std::string text() const;

 private:
  std::chrono::seconds timeout_;
  TimePoint deadline_;
};

}  // namespace polydra::controller::kubectl
