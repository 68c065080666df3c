#include "core/agent/health_news.hpp"

#include <array>

namespace polydra::core {
namespace {

constexpr std::size_t most_told_singly = 16;

NodeEvent event_for(const std::string& driver, const KnownDevice& known, std::size_t others) {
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

}  // namespace

std::vector<NodeEvent> health_news(const std::string& driver, const Snapshot& before,
                                   const Snapshot& now) {
  std::map<Health, std::vector<const KnownDevice*>> changed;
  for (const auto& known : now.devices) {
    const auto* old = before.find(known.device.name);
    const auto was = old != nullptr ? old->health.health : Health::healthy;
    if (known.health.health != was && !now.is_excluded(known.device)) {
      changed[known.health.health].push_back(&known);
    }
  }
  std::vector<NodeEvent> events;
  for (const auto& [health, devices] : changed) {
    if (devices.size() > most_told_singly) {
      events.push_back(event_for(driver, *devices[0], devices.size() - 1));
    } else {
      for (const auto* known : devices) events.push_back(event_for(driver, *known, 0));
    }
  }
  return events;
}

}  // namespace polydra::core
