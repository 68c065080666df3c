#pragma once

#include "core/devices/inventory/known_devices.hpp"
#include "core/model/settings/config.hpp"

namespace polydra::core {

/// The devices that the agent has stored for a driver.
KnownDevices stored_devices(const DriverFiles& files);

struct DeviceName {
  std::string driver;
  std::string device;
};

/// Takes "NAME" or "DRIVER/NAME". Throws unless exactly one driver has stored such a device.
DeviceName find_stored_device(const fs::path& state_dir, const std::string& given);

}  // namespace polydra::core
