#include "core/agent/service_manager.hpp"

#include <fmt/core.h>
#include <systemd/sd-daemon.h>

#include <algorithm>

#include "core/base/process.hpp"
#include "core/base/text.hpp"

namespace polydra::core::service_manager {
namespace {

constexpr Duration status_interval = 5s;

void notify(const std::string& state) { ::sd_notify(0, state.c_str()); }

std::string summary_of(const NodeReport& report) {
  if (!report.readiness.problems.empty()) return "Not ready: " + report.readiness.problems.front();
  std::size_t all = 0;
  std::size_t healthy = 0;
  std::size_t cordoned = 0;
  for (const auto& device : report.devices) {
    if (device.excluded || device.device.secondary) continue;
    ++all;
    if (device.health.health == Health::healthy) ++healthy;
    if (device.cordon) ++cordoned;
  }
  return fmt::format(
      "Mode {}: {}{}", to_string(report.mode),
      all == 0 ? "no devices" : fmt::format("{} of {} devices healthy", healthy, all),
      cordoned == 0 ? "" : fmt::format(", {} cordoned", cordoned));
}

}  // namespace

std::optional<Duration> heartbeat() {
  if (std::uint64_t microseconds = 0; ::sd_watchdog_enabled(0, &microseconds) > 0)
    return std::min<Duration>(std::chrono::microseconds(microseconds) / 3, status_interval);
  return environment_variable("NOTIFY_SOCKET") ? std::optional(status_interval) : std::nullopt;
}

void alive(const NodeReport& report) {
  const auto* feeding = report.readiness.restart_reasons.empty() ? "WATCHDOG=1\n" : "";
  notify(fmt::format("{}STATUS={}", feeding, printable(summary_of(report), 300)));
}

void ready() { notify("READY=1"); }

void reloading() {
  notify(fmt::format("RELOADING=1\nMONOTONIC_USEC={}", Clock::now().time_since_epoch() / 1us));
}

void stopping() { notify("STOPPING=1"); }

}  // namespace polydra::core::service_manager
