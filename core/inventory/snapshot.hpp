#pragma once

#include "core/inventory/known_devices.hpp"
#include "core/model/counters.hpp"

namespace polydra::core {

/// A driver's devices at one moment, each with the health that the cluster should see.
struct Snapshot {
  /// False until the backend has answered or is overdue; till then, what is published stands.
  bool settled = false;
  /// False while the backend is removed or disabled.
  bool offered = true;
  KnownDevices devices{};
  Amounts counters{};
  std::set<std::string> excluded{};

  [[nodiscard]] const KnownDevice* find(const std::string& name) const;
  [[nodiscard]] bool is_excluded(const Device& device) const;
  /// Adds the secondary devices that are made of, or part of, an excluded primary one.
  void exclude_overlaps();
  [[nodiscard]] CounterUses uses_of(const std::set<std::string>& keys) const;
  bool operator==(const Snapshot&) const = default;
};

/// Gives each device the worst health of those that consume a counter with it.
void spread_over_overlaps(KnownDevices& devices);

}  // namespace polydra::core
