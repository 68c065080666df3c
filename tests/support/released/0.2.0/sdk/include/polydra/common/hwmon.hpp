// A PCI function's sensors, from the kernel's hwmon interface.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <polydra/common/sysfs.hpp>
#include <polydra/common/text.hpp>
#include <polydra/sinks.hpp>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace polydra::common {

struct Sensor {
  std::string_view quantity;  ///< "temperature", "voltage", "current", "power" or "fan_speed".
  std::string_view unit;
  std::string channel;  ///< "temp1"
  std::string label{};  ///< In lower case; the channel's name if it has no label.
  double value = 0;
  std::optional<double> limit{};  ///< The channel's "max".
  std::filesystem::path directory{};
  double steps_per_unit = 1;

  /// Reads another item of the channel in the sensor's unit, such as "crit" for temp1_crit.
  [[nodiscard]] std::optional<double> read(const std::string& item) const {
    const auto steps = read_number(directory / (channel + "_" + item));
    if (!steps) return std::nullopt;
    return static_cast<double>(*steps) / steps_per_unit;
  }
};

namespace detail {

struct ChannelType {
  std::string_view prefix, quantity, unit;
  double steps_per_unit;
};

inline constexpr ChannelType thermometer{"temp", "temperature", "celsius", 1e3};
inline constexpr std::array channel_types{thermometer, ChannelType{"in", "voltage", "volts", 1e3},
                                          ChannelType{"curr", "current", "amperes", 1e3},
                                          ChannelType{"power", "power", "watts", 1e6},
                                          ChannelType{"fan", "fan_speed", "rpm", 1}};

inline std::optional<Sensor> read_channel(const std::filesystem::path& directory,
                                          const std::string& channel, const ChannelType& type) {
  Sensor sensor{.quantity = type.quantity,
                .unit = type.unit,
                .channel = channel,
                .directory = directory,
                .steps_per_unit = type.steps_per_unit};
  auto value = sensor.read("input");
  if (!value) value = sensor.read("average");
  if (!value) return std::nullopt;
  sensor.value = *value;
  sensor.label = lower(read_attribute(directory / (channel + "_label")).value_or(channel));
  if (const auto limit = sensor.read("max"); limit > 0.0) sensor.limit = limit;
  return sensor;
}

inline std::vector<Sensor> read_channels(const std::filesystem::path& pci_dir,
                                         std::span<const ChannelType> types) {
  std::vector<Sensor> sensors;
  for (const auto& instance : entry_names(pci_dir / "hwmon")) {
    const auto directory = pci_dir / "hwmon" / instance;
    std::string previous;
    for (const auto& file : entry_names(directory)) {
      auto channel = file.substr(0, file.find('_'));
      if (channel == previous) continue;
      for (const auto& type : types) {
        if (!number_after(type.prefix, channel)) continue;
        if (auto sensor = read_channel(directory, channel, type)) sensors.push_back(*sensor);
      }
      previous = std::move(channel);
    }
  }
  return sensors;
}

}  // namespace detail

/// The sensors that can be read now.
inline std::vector<Sensor> read_sensors(const std::filesystem::path& pci_dir) {
  return detail::read_channels(pci_dir, detail::channel_types);
}

/// Reads only temperatures, because each reading may cost a trip to the device.
inline std::vector<Sensor> read_temperatures(const std::filesystem::path& pci_dir) {
  return detail::read_channels(pci_dir, {&detail::thermometer, 1});
}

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
