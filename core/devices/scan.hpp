#pragma once

#include "core/backend/supervisor/backend.hpp"
#include "core/devices/cluster/node_labels.hpp"
#include "core/devices/inventory/inventory.hpp"

namespace polydra::core {

struct ScanOutcome {
  std::optional<std::string> failure{};
  std::vector<std::string> problems{};
  bool found_devices = false;
  /// Some device was being prepared or unprepared, so its bad news has to be checked again.
  bool deferred = false;
  std::vector<std::string> degradations{};
};

/// Where a scan's findings go.
struct ScanTarget {
  const fs::path& host_root;
  const DriverFiles& files;
  Inventory& inventory;
  /// The hardware id of each device that a claim holds, by name. It may wait up to the timeout.
  std::function<TextMap(Duration timeout)> held_devices;
};

/// Asks the backend for its devices and their health, and gives them to the inventory.
ScanOutcome scan_into_inventory(const ScanTarget& target, Backend& backend, NodeLabels& labels);

}  // namespace polydra::core
