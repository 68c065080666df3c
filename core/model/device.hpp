#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace polydra::core {

inline constexpr std::size_t max_devices_per_backend = 4096;

using Amounts = std::map<std::string, std::int64_t>;

struct Attribute {
  enum class Type { string, integer, boolean, version };
  Type type = Type::string;
  std::string text;
  bool operator==(const Attribute&) const = default;
};

struct Device {
  std::string hardware_id;
  /// In a scan, the name that the backend prefers; in the inventory, the published name.
  std::string name{};
  std::string model{};
  std::string pci_address{};
  std::string driver_version{};
  std::string firmware_version{};
  std::string resource_name{};
  bool secondary = false;
  bool shareable = false;
  std::map<std::string, Attribute> attributes{};
  Amounts capacities{};
  /// By "set/counter".
  Amounts consumes{};
  /// By name, whether the group is all or nothing.
  std::map<std::string, bool> groups{};
  bool operator==(const Device&) const = default;
};

inline const std::string& resource_name_of(const Device& device, const std::string& usual) {
  return device.resource_name.empty() ? usual : device.resource_name;
}

/// From best to worst.
enum class Health { healthy, degraded, unknown, unhealthy };

inline const char* to_string(Health health) {
  switch (health) {
    case Health::healthy:
      return "healthy";
    case Health::degraded:
      return "degraded";
    case Health::unhealthy:
      return "unhealthy";
    case Health::unknown:
      break;
  }
  return "unknown";
}

struct HealthReport {
  Health health = Health::healthy;
  std::string reason{};
  bool operator==(const HealthReport&) const = default;
};

/// By hardware id.
using HealthReports = std::map<std::string, HealthReport>;

/// One look at a backend's hardware.
struct Scan {
  std::vector<Device> devices{};
  /// Totals by "set/counter"; a counter that is not listed has 1.
  Amounts counters{};
  /// A device that is not listed is healthy.
  HealthReports health{};
  std::vector<std::string> problems{};
};

struct Reading {
  std::string hardware_id;
  std::string name;
  std::string unit{};
  std::string part{};
  double value = 0;
  bool counter = false;
};

// Counters say how devices overlap. Each is keyed "set/counter".

inline std::int64_t counter_total(const Amounts& totals, const std::string& key) {
  const auto found = totals.find(key);
  return found == totals.end() ? 1 : found->second;
}

/// By set, then by counter.
inline std::map<std::string, Amounts> by_set(const Amounts& counters) {
  std::map<std::string, Amounts> sets;
  for (const auto& [key, amount] : counters) {
    const auto slash = key.find('/');
    sets[key.substr(0, slash)][key.substr(slash + 1)] = amount;
  }
  return sets;
}

struct CounterUse {
  std::int64_t total = 1;
  /// What each device would take of it, by the device's name.
  Amounts consumers{};
};

using CounterUses = std::map<std::string, CounterUse>;

}  // namespace polydra::core
