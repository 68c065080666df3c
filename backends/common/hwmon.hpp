// A PCI function's sensors, from the kernel's hwmon interface.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace polydra::common {

struct Sensor {
  std::string_view quantity;  ///< "temperature", "voltage", "current", "power" or "fan_speed".
  std::string_view unit;
  std::string channel;  ///< "temp1"
  std::string label;    ///< In lower case; the channel's name if it has no label.
  double value = 0;
  std::optional<double> limit;
};

/// Those that can be read now.
std::vector<Sensor> read_sensors(const std::filesystem::path& pci_dir);

/// Only the thermometers, because each reading may cost a trip to the device.
std::vector<Sensor> read_temperatures(const std::filesystem::path& pci_dir);

}  // namespace polydra::common
