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

/// How much of a shared device's capacity a request takes.
struct RequestPolicy {
  std::int64_t default_amount = 0;
  std::int64_t min = 0;
  /// 0 for no limit but the capacity.
  std::int64_t max = 0;
  /// 0 for any amount.
  std::int64_t step = 0;
  /// Only in a scan that is not validated yet: the default is to be an equal share.
  bool equal_share = false;
  bool operator==(const RequestPolicy&) const = default;
};

/// By capacity.
using RequestPolicies = std::map<std::string, RequestPolicy>;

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
  /// Several claims may hold it at once.
  bool shareable = false;
  std::map<std::string, Attribute> attributes{};
  Amounts capacities{};
  /// By "set/counter".
  Amounts consumes{};
  /// By name, whether the group is all or nothing.
  std::map<std::string, bool> groups{};
  /// The setting `shares` decides whether it is shareable.
  bool may_share = false;
  /// How many shares that setting gives it; 0 if the setting does not share it.
  std::int64_t shares = 0;
  RequestPolicies policies{};
  /// It exists only while it is prepared.
  bool on_demand = false;
  /// The kind of opaque config that is for it; empty for any.
  std::string config_kind{};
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

/// Something to know about a device that keeps no pod away from it.
struct Notice {
  std::string value{};
  std::string reason{};
  bool operator==(const Notice&) const = default;
};

/// By name.
using Notices = std::map<std::string, Notice>;

/// Access that a backend says it needs.
struct Need {
  /// In the order of the ABI's DRA_NEEDS_* values.
  enum class Access { capability, device, write };
  Access access = Access::capability;
  std::string what{};
  std::string purpose{};
};

/// One look at a backend's hardware.
struct Scan {
  std::vector<Device> devices{};
  /// Totals by "set/counter"; a counter that is not listed has 1.
  Amounts counters{};
  /// A device that is not listed is healthy.
  HealthReports health{};
  std::vector<std::string> problems{};
  /// By hardware id.
  std::map<std::string, Notices> notices{};
  /// Patterns for the hardware ids of devices that are not listed because of their configuration.
  std::vector<std::string> configured_away{};
  std::vector<Need> needs{};
};

/// Matches a pattern of the ABI, in which a final * stands for any ending.
inline bool matches_pattern(std::string_view text, std::string_view pattern) {
  return pattern.ends_with('*') ? text.starts_with(pattern.substr(0, pattern.size() - 1))
                                : text == pattern;
}

/// What a backend adds to `polydra doctor`.
struct Diagnosis {
  /// The ABI's DRA_LOG_* value.
  std::int32_t level = 0;
  std::string summary{};
  std::string fix{};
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

inline std::string counter_set(const std::string& key) { return key.substr(0, key.find('/')); }

/// By set, then by counter.
inline std::map<std::string, Amounts> by_set(const Amounts& counters) {
  std::map<std::string, Amounts> sets;
  for (const auto& [key, amount] : counters) {
    sets[counter_set(key)][key.substr(key.find('/') + 1)] = amount;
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
