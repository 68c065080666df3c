#pragma once

#include "core/base/clock.hpp"
#include "core/model/device.hpp"

namespace polydra::core {

/// Debounces one device's health. Worse health applies at once, and better health only after a
/// delay that doubles with each relapse. A flapping device thus stays tainted, without API writes.
class HealthDamper {
 public:
  /// Moves `shown` towards `reported`. Returns when to call again, or `never` if they now match.
  TimePoint update(HealthReport& shown, const HealthReport& reported, TimePoint now);

 private:
  Duration recovery_delay_ = 250ms;
  TimePoint better_since_ = never;
  TimePoint recovered_at_ = never;
};

}  // namespace polydra::core
