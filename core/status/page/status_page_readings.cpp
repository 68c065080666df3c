#include "core/status/page/status_page_readings.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "core/status/report/headline_readings.hpp"

namespace polydra::core::page {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 6> symbols{{
    {"celsius", "°C"},
    {"watts", "W"},
    {"volts", "V"},
    {"amperes", "A"},
    {"seconds", "s"},
    {"joules", "J"},
}};

/// About three digits, and no zeros after the point.
std::string number(double value) {
  const auto size = std::abs(value);
  return size >= 100 && size < 1e15 ? fmt::format("{:.0f}", value) : fmt::format("{:.3g}", value);
}

std::string scaled(double value, double step, const std::array<const char*, 5>& units) {
  std::size_t unit = 0;
  for (; std::abs(value) >= step && unit + 1 < units.size(); ++unit) value /= step;
  return fmt::format("{} {}", number(value), units[unit]);
}

std::string amount(double value, std::string_view unit) {
  if (unit == "bytes") return scaled(value, 1024, {"B", "KiB", "MiB", "GiB", "TiB"});
  if (unit == "hertz") return scaled(value, 1000, {"Hz", "kHz", "MHz", "GHz", "THz"});
  if (unit == "ratio") return number(std::round(value * 100)) + " %";
  for (const auto& [name, symbol] : symbols) {
    if (unit == name) unit = symbol;
  }
  return std::string(trimmed(fmt::format("{} {}", number(value), unit)));
}

Markup gauge(std::string_view title, const std::string& text, double value,
             std::optional<double> full) {
  Markup bar;
  if (full > 0.0) {
    bar = markup(R"(<span class="bar" aria-hidden="true"><span style="width:{}%"></span></span>)",
                 std::lround(100 * std::clamp(value / *full, 0.0, 1.0)));
  }
  return markup("<div><dt>{}</dt><dd>{}{}</dd></div>", title, text, bar);
}

}  // namespace

Markup main_readings(const std::vector<Reading>& readings) {
  const auto highest = [&](const char* name, const char* unit) {
    return overall_reading(readings, name, unit, [](double a, double b) { return std::max(a, b); });
  };
  const auto summed = [&](const char* name, const char* unit) {
    return overall_reading(readings, name, unit, std::plus());
  };
  Markup rows;
  if (const auto heat = temperature_of(readings)) {
    rows += gauge("Temperature", amount(*heat, "celsius"), *heat,
                  highest("temperature_limit", "celsius"));
  }
  if (const auto power = power_of(readings)) {
    rows += gauge("Power", amount(*power, "watts"), *power, summed("power_limit", "watts"));
  }
  if (const auto busy = highest("utilization", "ratio")) {
    rows += gauge("Utilization", amount(*busy, "ratio"), *busy, 1);
  }
  if (const auto used = summed("memory_used", "bytes")) {
    const auto total = summed("memory_total", "bytes");
    rows +=
        gauge("Memory", amount(*used, "bytes") + (total ? " of " + amount(*total, "bytes") : ""),
              *used, total);
  }
  return rows;
}

Markup all_readings(const std::vector<Reading>& readings) {
  std::map<std::string, Markup> by_name;
  for (const auto& reading : readings) {
    by_name[reading.name] += markup("<dd>{}{}</dd>", if_any("<small>{}</small> ", reading.part),
                                    amount(reading.value, reading.unit));
  }
  Markup rows;
  for (const auto& [name, values] : by_name) {
    rows += markup("<div><dt>{}</dt>{}</div>", replaced(name, '_', ' '), values);
  }
  return rows;
}

}  // namespace polydra::core::page
