// The two readings that are shown for every device. One of the whole device wins over its parts'.
#pragma once

#include <algorithm>
#include <optional>

#include "core/model/device.hpp"

namespace polydra::core {

template <class Combine>
std::optional<double> overall_reading(const std::vector<Reading>& readings, std::string_view name,
                                      std::string_view unit, const Combine& combine) {
  std::optional<double> overall;
  for (const auto& reading : readings) {
    if (reading.name != name || reading.unit != unit) continue;
    if (reading.part.empty()) return reading.value;
    overall = overall ? combine(*overall, reading.value) : reading.value;
  }
  return overall;
}

inline std::optional<double> temperature_of(const std::vector<Reading>& readings) {
  return overall_reading(readings, "temperature", "celsius",
                         [](double a, double b) { return std::max(a, b); });
}

inline std::optional<double> power_of(const std::vector<Reading>& readings) {
  return overall_reading(readings, "power", "watts", [](double a, double b) { return a + b; });
}

}  // namespace polydra::core
