#include "core/devices/inventory/health_damper.hpp"

#include <algorithm>

namespace polydra::core {
namespace {

constexpr Duration longest_proof = 5s;
constexpr Duration forgiven_after = 60s;

}  // namespace

TimePoint HealthDamper::update(HealthReport& shown, const HealthReport& reported, TimePoint now) {
  if (reported.health >= shown.health) {
    if (reported.health > shown.health && recovered_at_ != never) {
      const bool relapsed = now - recovered_at_ < forgiven_after;
      proof_ = relapsed ? std::min(proof_ * 2, longest_proof) : HealthDamper().proof_;
    }
    shown = reported;
    better_since_ = never;
    return never;
  }
  better_since_ = std::min(better_since_, now);
  if (now < better_since_ + proof_) return better_since_ + proof_;
  shown = reported;
  better_since_ = never;
  recovered_at_ = now;
  return never;
}

}  // namespace polydra::core
