#pragma once

#include "core/base/clock.hpp"
#include "core/base/degradation.hpp"
#include "core/status/driver_view.hpp"

namespace polydra::core {

struct Sample {
  std::vector<Reading> readings{};
  /// The time of the last success, which is kept after its readings expire; 0 if there was none.
  std::time_t time = 0;
};

/// Collects one backend's readings at the set interval, so that no reader ever waits for it.
class Sampler {
 public:
  explicit Sampler(const DriverView& driver);

  [[nodiscard]] Sample latest() const;
  void wake() { worker_.wake(); }

 private:
  struct Address {
    std::string text;
    TimePoint expiry;
  };
  /// By record and pod, since a pod's name may be reused.
  using Addresses = std::map<std::string, Address>;

  TimePoint step(const std::stop_token& stop);
  void note_failure(BackendApi& backend, const Error& error);
  std::vector<Usage> usages(const std::stop_token& stop);
  std::set<std::string> addresses_of(const Record& record, const std::vector<Holder>& holders,
                                     Addresses& current, const std::stop_token& stop);
  Address look_up(const Holder& holder, const std::stop_token& stop);

  const DriverView driver_;
  Guarded<std::pair<Sample, TimePoint>> latest_;

  // Only the worker uses these.
  Addresses addresses_;
  log::WarningDeduper warnings_;
  Backoff after_crash_{5min, 6h};
  TimePoint paused_until_{};
  /// The backend's process died during the previous attempt, in this call or another.
  bool was_suspected_ = false;
  Degradation no_readings_{"the collecting of readings for " + driver_.context.driver};
  Worker worker_;
};

/// Returns the readings that can be metrics: with a usable name and unit, a finite value, and no
/// duplicate.
std::vector<Reading> usable_readings(std::vector<Reading> readings,
                                     std::vector<std::string>& problems);

}  // namespace polydra::core
