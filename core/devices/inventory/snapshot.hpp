#pragma once

#include <functional>

#include "core/devices/inventory/known_devices.hpp"
#include "core/kube/device_states.hpp"
#include "core/model/device.hpp"

namespace polydra::core {

/// By the name of the device.
using Cordons = std::map<std::string, Cordon>;

/// A driver's devices at one moment, each with the health that the cluster should see.
struct Snapshot {
  /// False until the backend has answered or timed out. Until then, published slices are kept.
  bool settled = false;
  /// False while the backend is removed or disabled.
  bool offered = true;
  KnownDevices devices{};
  Amounts counters{};
  std::set<std::string> excluded{};
  /// The backend reports that the primary devices left after exclusion cannot be used as one set.
  bool exclusion_breaks_set = false;
  /// By hardware id.
  std::map<std::string, Notices> notices{};
  Cordons cordons{};

  [[nodiscard]] const KnownDevice* find(const std::string& name) const;
  /// Like find, but also takes the name of a replica.
  [[nodiscard]] const KnownDevice* find_offered(const std::string& name) const;
  [[nodiscard]] Notices notices_of(const Device& device) const;
  [[nodiscard]] bool is_excluded(const Device& device) const;
  /// Also excludes what depends on an excluded primary device: the secondary devices that overlap
  /// it, and the rest of its all-or-nothing groups.
  void widen_exclusion();
  [[nodiscard]] std::vector<std::string> exclusion_problems() const;
  /// Null unless a cordon covers the device.
  [[nodiscard]] const Cordon* cordon_of(const Device& device) const;
  /// The devices that cannot be used while this one is out of service: itself, those that overlap
  /// it, the rest of its all-or-nothing groups, and those that overlap the rest.
  [[nodiscard]] std::set<std::string> covered_by(const std::string& name) const;
  /// Gives each cordon to all that its device covers, unless that has one of its own.
  void widen_cordons();
  /// By the name of a secondary device, the primary ones that it overlaps.
  [[nodiscard]] std::map<std::string, std::vector<std::string>> chips_by_secondary() const;
  /// The names of the devices that pass the test, and of the rest of their all-or-nothing groups.
  [[nodiscard]] std::set<std::string> with_their_wholes(
      const std::function<bool(const KnownDevice&)>& test) const;
  struct Group {
    std::string name;
    std::vector<std::string> members{};
  };
  /// Returns an all-or-nothing group, if any, of which `names` has some members but not all.
  [[nodiscard]] std::optional<Group> split_group(const std::vector<std::string>& names) const;
  [[nodiscard]] CounterUses uses_of(const std::set<std::string>& keys) const;
  bool operator==(const Snapshot&) const = default;
};

/// Gives each device the worst health of those that consume a counter with it.
void spread_over_overlaps(KnownDevices& devices);

}  // namespace polydra::core
