#include "core/status/health_events.hpp"

#include <array>

namespace polydra::core {

Event health_event(const std::string& driver, const KnownDevice& known, std::size_t others) {
  constexpr std::array reasons{"DeviceHealthy", "DeviceDegraded", "DeviceHealthUnknown",
                               "DeviceUnhealthy"};
  const auto& [health, reason] = known.health;
  return {health != Health::healthy, reasons.at(static_cast<std::size_t>(health)),
          fmt::format("{}: device {}{} {}{}{}", driver, known.device.name,
                      others == 0 ? " is" : fmt::format(" and {} more are", others),
                      health == Health::unknown ? "of unknown health" : to_string(health),
                      reason.empty() ? "" : ": ", reason),
          std::time(nullptr)};
}

std::vector<HealthChange> health_changes(const Snapshot& before, const Snapshot& now) {
  constexpr std::size_t max_separate_events = 16;
  std::map<Health, std::vector<const KnownDevice*>> changed;
  for (const auto& known : now.devices) {
    const auto* old = before.find(known.device.name);
    const auto was = old != nullptr ? old->health.health : Health::healthy;
    if (known.health.health != was && !now.is_excluded(known.device)) {
      changed[known.health.health].push_back(&known);
    }
  }
  std::vector<HealthChange> changes;
  for (const auto& [health, devices] : changed) {
    if (devices.size() > max_separate_events) {
      changes.push_back({devices[0], devices.size() - 1});
    } else {
      for (const auto* known : devices) changes.push_back({known});
    }
  }
  return changes;
}

}  // namespace polydra::core
