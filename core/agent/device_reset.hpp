// Resets one device, for a command or for the agent. It keeps every agent out of the way through
// the locks in the state directory, and so works without one too.
#pragma once

#include "core/backend/supervisor/backend.hpp"
#include "core/devices/maintenance/stored_devices.hpp"

namespace polydra::core {

/// Starts a process of its own for a backend's file. It must outlive the reset.
using StartBackend = std::function<Backend&(const fs::path& file)>;

/// Throws MaintenanceRefusal if the device is in use, or if its backend has no way to reset it.
void reset_unused_device(const Config& config, const DeviceName& name, const StartBackend& start);

}  // namespace polydra::core
