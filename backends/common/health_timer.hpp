#pragma once

#include <chrono>
#include <functional>
#include <polydra/host.hpp>
#include <polydra/sinks.hpp>
#include <thread>

namespace polydra::common {

/// Glances at the chips at intervals, because sysfs raises no event when a value changes, and asks
/// the host for a scan only if there is news. The ABI's poll_ms would scan every time.
class HealthTimer {
 public:
  static void describe(Description out);

  /// `has_news` runs on the timer's thread, so whatever it uses must outlive the timer.
  HealthTimer(Host host, std::function<bool()> has_news);

  void run_while(bool has_chips);

 private:
  void glance() const;

  Host host_;
  std::function<bool()> has_news_;
  std::chrono::milliseconds interval_;
  std::jthread thread_;
};

}  // namespace polydra::common
