#pragma once

#include "core/backend/supervisor/backend.hpp"
#include "core/devices/cluster/node_labels.hpp"
#include "core/devices/driver_context.hpp"

namespace polydra::core {

struct ScanOutcome {
  std::optional<std::string> failure{};
  std::vector<std::string> problems{};
  bool found_devices = false;
  /// Some device was being prepared or unprepared, so its fault has to be checked again.
  bool deferred = false;
  std::vector<std::string> degradations{};
  /// Why the backend wants a new process, if it does.
  std::optional<std::string> restart{};
  Awaited awaited{};
};

/// Returns the hardware id of each device that a claim holds, by the device's name. It may wait for
/// the ledger up to the timeout.
using HeldDevices = std::function<TextMap(Duration timeout)>;

/// Asks the backend for its devices and their health, and gives them to the inventory.
ScanOutcome scan_into_inventory(const DriverContext& context, Backend& backend, NodeLabels& labels,
                                std::int64_t shares, const HeldDevices& held_devices);

}  // namespace polydra::core
