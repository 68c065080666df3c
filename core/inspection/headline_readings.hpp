// The two readings that are shown for every device.
#pragma once

#include <algorithm>
#include <optional>

#include "core/model/device.hpp"

namespace polydra::core {

inline std::optional<double> highest_reading(const std::vector<Reading>& readings,
                                             std::string_view name, std::string_view unit) {
  std::optional<double> highest;
  for (const auto& reading : readings) {
    if (reading.name != name || reading.unit != unit) continue;
    highest = std::max(reading.value, highest.value_or(reading.value));
  }
  return highest;
}

/// Of the hottest sensor.
inline std::optional<double> temperature_of(const std::vector<Reading>& readings) {
  return highest_reading(readings, "temperature", "celsius");
}

/// Not a sum, since one sensor may measure the whole board and another a rail within it.
inline std::optional<double> power_of(const std::vector<Reading>& readings) {
  return highest_reading(readings, "power", "watts");
}

}  // namespace polydra::core
