// What the agent tells systemd. Without it, all of this does nothing.
#pragma once

#include <optional>
#include <string>

#include "core/base/clock.hpp"
#include "core/status/report/report.hpp"

namespace polydra::core {

class ServiceManager {
 public:
  ServiceManager();

  /// How often `alive` must be called; nothing if there is no service manager.
  [[nodiscard]] std::optional<Duration> heartbeat() const { return heartbeat_; }

  /// Sets the line that `systemctl status` shows, and feeds the watchdog unless a restart would
  /// help.
  static void alive(const NodeReport& report);
  static void ready();
  static void reloading();
  static void stopping();

 private:
  std::optional<Duration> heartbeat_;
};

}  // namespace polydra::core
