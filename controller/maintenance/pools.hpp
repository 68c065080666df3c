// The health and cordons of devices, as agents publish them on their ResourceSlices.
#pragma once

#include "controller/runtime/cache.hpp"
#include "core/kube/device_states.hpp"

namespace polydra::controller::maintenance {

using core::DeviceState;

inline bool is_unhealthy(const DeviceState& state) { return state.health == "unhealthy"; }

/// A slice of Polydra's.
struct SliceStates {
  std::string node;
  std::string driver;
  std::int64_t generation = 0;
  std::int64_t slices_in_pool = 0;
  /// False for a slice of counters, and for an older agent's.
  bool has_states = false;
  std::vector<DeviceState> states{};

  static Watched watched();
  /// Keeps only the devices that are not healthy or are cordoned, since a cache has every slice.
  static std::optional<SliceStates> parse(const Json& object);
  bool operator==(const SliceStates&) const = default;
};

/// One driver's devices on one node.
struct Pool {
  std::string driver;
  /// False while the agent is between the writes of a new generation.
  bool is_whole = true;
  /// False if the agent is too old to publish them.
  bool has_states = true;
  std::vector<DeviceState> states{};

  /// Whether a device that is not among the states may be taken for healthy and uncordoned.
  [[nodiscard]] bool is_known() const { return is_whole && has_states; }
  /// Null if the device is not among the states.
  [[nodiscard]] const DeviceState* find(const std::string& device) const;
  /// Null unless a cordon names this device itself.
  [[nodiscard]] const core::Cordon* own_cordon(const std::string& device) const;
  /// Whether the scheduler can see the device's cordon on all that it covers. It needs the states
  /// of all devices, which `read_pools` gives.
  [[nodiscard]] bool shows_cordon(const std::string& device,
                                  const std::vector<std::string>& covers) const;
};

using Pools = std::vector<Pool>;

/// Null if the driver has no slices there.
const Pool* find_pool(const Pools& pools, const std::string& driver);

std::map<std::string, Pools> pools_by_node(const Objects<SliceStates>& slices);

/// Reads a node's pools from the server, with the states of all devices. A cluster without DRA has
/// none.
Pools read_pools(Api& api, const std::string& node_name);

}  // namespace polydra::controller::maintenance
