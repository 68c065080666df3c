#pragma once

#include <stop_token>

#include "core/base/clock.hpp"

namespace polydra::core {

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

}  // namespace polydra::core
