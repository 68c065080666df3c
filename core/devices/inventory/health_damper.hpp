#pragma once

#include "core/base/clock.hpp"
#include "core/model/device.hpp"

namespace polydra::core {

/// Believes bad news at once, and good news only when it has lasted: the longer, the more often the
/// device has relapsed. So a flapping device stays tainted instead of storming the API server.
class HealthDamper {
 public:
  /// Moves `shown` towards `reported`. Returns when to call again, if it has yet to get there.
  TimePoint update(HealthReport& shown, const HealthReport& reported, TimePoint now);

 private:
  Duration proof_ = 250ms;
  TimePoint better_since_ = never;
  TimePoint recovered_at_ = never;
};

}  // namespace polydra::core
