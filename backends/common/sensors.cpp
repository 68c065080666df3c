#include "common/sensors.hpp"

#include <array>
#include <span>

#include "common/sysfs.hpp"
#include "common/text.hpp"

namespace polydra::common {
namespace {

namespace fs = std::filesystem;

struct ChannelType {
  std::string_view prefix, quantity, unit;
  double steps_per_unit;
};

constexpr ChannelType thermometer{"temp", "temperature", "celsius", 1e3};
constexpr std::array channel_types{thermometer, ChannelType{"in", "voltage", "volts", 1e3},
                                   ChannelType{"curr", "current", "amperes", 1e3},
                                   ChannelType{"power", "power", "watts", 1e6},
                                   ChannelType{"fan", "fan_speed", "rpm", 1}};

std::optional<Sensor> read_channel(const fs::path& directory, const std::string& channel,
                                   const ChannelType& type) {
  const auto scaled = [&](const char* suffix) -> std::optional<double> {
    const auto steps = read_number(directory / (channel + suffix));
    if (!steps) return std::nullopt;
    return static_cast<double>(*steps) / type.steps_per_unit;
  };
  auto value = scaled("_input");
  if (!value) value = scaled("_average");
  if (!value) return std::nullopt;
  const auto limit = scaled("_max");
  return Sensor{.quantity = type.quantity,
                .unit = type.unit,
                .channel = channel,
                .label = lower(read_attribute(directory / (channel + "_label")).value_or(channel)),
                .value = *value,
                .limit = limit > 0.0 ? limit : std::nullopt};
}

std::vector<Sensor> read_channels(const fs::path& pci_dir, std::span<const ChannelType> types) {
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

}  // namespace

std::vector<Sensor> read_sensors(const fs::path& pci_dir) {
  return read_channels(pci_dir, channel_types);
}

std::vector<Sensor> read_temperatures(const fs::path& pci_dir) {
  return read_channels(pci_dir, {&thermometer, 1});
}

}  // namespace polydra::common
