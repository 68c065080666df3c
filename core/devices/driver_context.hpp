#pragma once

#include "core/backend/backend_api.hpp"
#include "core/devices/cluster/cluster.hpp"
#include "core/devices/inventory/inventory.hpp"
#include "core/model/settings/config.hpp"

namespace polydra::core {

/// Of two agents that overlap, only the leader offers a driver's devices.
enum class Role { none, standby, leader };

/// What all parts of one driver share. Each member guards its own state.
struct DriverContext {
  const Config& config;
  const std::string& driver;
  const DriverFiles& files;
  Inventory& inventory;
  BackendSlot& backend;
  /// Null where there is no API server, which is never in DRA mode.
  Cluster* cluster;
};

}  // namespace polydra::core
