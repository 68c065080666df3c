// A PCI function's sensors, from the kernel's hwmon interface.
#pragma once

#include <filesystem>
#include <optional>
#include <polydra/sinks.hpp>
#include <string>
#include <string_view>
#include <utility>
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

/// The sensors that can be read now.
std::vector<Sensor> read_sensors(const std::filesystem::path& pci_dir);

/// Reads only temperatures, because each reading may cost a trip to the device.
std::vector<Sensor> read_temperatures(const std::filesystem::path& pci_dir);

/// Reports one device's readings, under the same names for every vendor.
class Meter {
 public:
  Meter(ReadingSink out, std::string hardware_id) : out_(out), id_(std::move(hardware_id)) {}

  template <class Number>
  void gauge(const std::string& name, const std::string& unit, Number value,
             const std::string& part = {}) const {
    out_.reading({id_, name, unit, part, static_cast<double>(value)});
  }

  void counter(const std::string& name, std::optional<std::int64_t> value,
               const std::string& part = {}) const {
    if (value) out_.reading({id_, name, {}, part, static_cast<double>(*value), true});
  }

  /// The sensors that stand for the whole device get no part, so that one query fits all vendors.
  void sensors(const std::filesystem::path& pci_dir, bool (*is_main)(const Sensor&)) const {
    for (const auto& sensor : read_sensors(pci_dir)) {
      const std::string quantity(sensor.quantity);
      const std::string unit(sensor.unit);
      const auto part = is_main(sensor) ? "" : sensor.label;
      gauge(quantity, unit, sensor.value, part);
      if (sensor.limit) gauge(quantity + "_limit", unit, *sensor.limit, part);
    }
  }

 private:
  ReadingSink out_;
  std::string id_;
};

}  // namespace polydra::common
