#pragma once

#include <chrono>
#include <polydra/host.hpp>
#include <polydra/sinks.hpp>
#include <thread>

namespace polydra::common {

/// Asks the host for a survey at intervals, because sysfs raises no event when a value changes.
/// The ABI's poll_ms would do that on nodes without chips too.
class HealthTimer {
 public:
  static void describe(Description out);

  explicit HealthTimer(Host host);

  void run_while(bool has_chips);

 private:
  Host host_;
  std::chrono::milliseconds interval_;
  std::jthread thread_;
};

}  // namespace polydra::common
