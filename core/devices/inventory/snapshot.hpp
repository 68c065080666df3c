#pragma once

#include <functional>

#include "core/devices/inventory/known_devices.hpp"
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
  /// The backend says that the primary devices that are not excluded cannot be used all together.
  bool exclusion_breaks_set = false;

  [[nodiscard]] const KnownDevice* find(const std::string& name) const;
  [[nodiscard]] bool is_excluded(const Device& device) const;
  /// Adds what cannot be used without an excluded primary device: the secondary ones that overlap
  /// it, and the rest of its all-or-nothing groups.
  void widen_exclusion();
  [[nodiscard]] std::vector<std::string> exclusion_problems() const;
  /// The names of the devices that pass the test, and of the rest of their all-or-nothing groups.
  [[nodiscard]] std::set<std::string> with_their_wholes(
      const std::function<bool(const KnownDevice&)>& test) const;
  /// The members of an all-or-nothing group that these devices are only a part of, if there is one.
  struct Group {
    std::string name;
    std::vector<std::string> members{};
  };
  [[nodiscard]] std::optional<Group> split_group(const std::vector<std::string>& names) const;
  [[nodiscard]] CounterUses uses_of(const std::set<std::string>& keys) const;
  bool operator==(const Snapshot&) const = default;
};

/// Gives each device the worst health of those that consume a counter with it.
void spread_over_overlaps(KnownDevices& devices);

}  // namespace polydra::core
