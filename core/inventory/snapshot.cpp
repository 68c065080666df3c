#include "core/inventory/snapshot.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace polydra::core {

const KnownDevice* Snapshot::find(const std::string& name) const {
  const auto found =
      std::partition_point(devices.begin(), devices.end(), [&](const KnownDevice& known) {
        return ::strverscmp(known.device.name.c_str(), name.c_str()) < 0;
      });
  return found != devices.end() && found->device.name == name ? &*found : nullptr;
}

bool Snapshot::is_excluded(const Device& device) const {
  return excluded.contains(device.name) || excluded.contains(device.hardware_id) ||
         excluded.contains(device.pci_address);
}

void Snapshot::exclude_overlaps() {
  if (excluded.empty()) return;
  std::set<std::string> off_limits;
  for (const auto& known : devices) {
    if (known.device.secondary || !is_excluded(known.device)) continue;
    for (const auto& consumed : known.device.consumes) off_limits.insert(consumed.first);
  }
  for (const auto& known : devices) {
    for (const auto& consumed : known.device.consumes) {
      if (known.device.secondary && off_limits.contains(consumed.first))
        excluded.insert(known.device.name);
    }
  }
}

CounterUses Snapshot::uses_of(const std::set<std::string>& keys) const {
  CounterUses uses;
  if (keys.empty()) return uses;
  for (const auto& key : keys) uses[key].total = counter_total(counters, key);
  for (const auto& known : devices) {
    for (const auto& [key, amount] : known.device.consumes) {
      if (keys.contains(key)) uses[key].consumers[known.device.name] = amount;
    }
  }
  return uses;
}

void spread_over_overlaps(KnownDevices& devices) {
  HealthReports worst_by_counter;
  for (const auto& [device, present, health] : devices) {
    // A tray goes with any one of its chips, which says nothing of the others.
    if (device.secondary && !present) continue;
    for (const auto& consumed : device.consumes) {
      auto& worst = worst_by_counter[consumed.first];
      if (health.health <= worst.health) continue;
      worst = {health.health, fmt::format("it overlaps {}: {}", device.name, health.reason)};
    }
  }
  for (auto& known : devices) {
    for (const auto& consumed : known.device.consumes) {
      const auto& worst = worst_by_counter[consumed.first];
      if (worst.health > known.health.health) known.health = worst;
    }
  }
}

}  // namespace polydra::core
