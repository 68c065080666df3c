// What the agent tells systemd. Without it, all of this does nothing.
#pragma once

#include <optional>

#include "core/base/clock.hpp"
#include "core/status/report/report.hpp"

namespace polydra::core::service_manager {

/// How often `alive` must be called; nothing if there is no service manager.
std::optional<Duration> heartbeat();

/// Sets the line that `systemctl status` shows, and feeds the watchdog unless a restart would help.
void alive(const NodeReport& report);
void ready();
void reloading();
void stopping();

}  // namespace polydra::core::service_manager
