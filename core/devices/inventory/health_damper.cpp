#include "core/devices/inventory/health_damper.hpp"

#include <algorithm>

namespace polydra::core {
namespace {

constexpr Duration max_recovery_delay = 5s;
constexpr Duration reset_delay_after = 60s;

}  // namespace

TimePoint HealthDamper::update(HealthReport& shown, const HealthReport& reported, TimePoint now) {
  if (reported.health >= shown.health) {
    if (reported.health > shown.health && recovered_at_ != never) {
      const bool relapsed = now - recovered_at_ < reset_delay_after;
      recovery_delay_ = relapsed ? std::min(recovery_delay_ * 2, max_recovery_delay)
                                 : HealthDamper().recovery_delay_;
    }
    shown = reported;
    better_since_ = never;
    return never;
  }
  better_since_ = std::min(better_since_, now);
  if (now < better_since_ + recovery_delay_) return better_since_ + recovery_delay_;
  shown = reported;
  better_since_ = never;
  recovered_at_ = now;
  return never;
}

}  // namespace polydra::core
