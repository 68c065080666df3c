// Counters say how devices overlap. Each is keyed "set/counter".
#pragma once

#include "core/model/device.hpp"

namespace polydra::core {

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
