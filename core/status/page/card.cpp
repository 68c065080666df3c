// Renders one device's card, with its holders and readings.
#include <array>
#include <cmath>

#include "core/status/page/devices.hpp"

namespace polydra::core::page {
namespace {

/// Rounds to about three significant digits, without trailing zeros.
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
  static const std::map<std::string_view, std::string_view> symbols{
      {"celsius", "°C"}, {"watts", "W"},   {"volts", "V"},
      {"amperes", "A"},  {"seconds", "s"}, {"joules", "J"}};
  if (symbols.contains(unit)) unit = symbols.at(unit);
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

/// Returns the rows of a <dl> for temperature, power, utilization and memory, where they are known.
Markup gauges(const std::vector<Reading>& readings) {
  Markup rows;
  if (const auto temperature = temperature_of(readings)) {
    rows += gauge("Temperature", amount(*temperature, "celsius"), *temperature,
                  overall_reading(readings, "temperature_limit", "celsius", Combine::max));
  }
  if (const auto power = power_of(readings)) {
    rows += gauge("Power", amount(*power, "watts"), *power,
                  overall_reading(readings, "power_limit", "watts", Combine::sum));
  }
  if (const auto busy = overall_reading(readings, "utilization", "ratio", Combine::max)) {
    rows += gauge("Utilization", amount(*busy, "ratio"), *busy, 1);
  }
  if (const auto used = overall_reading(readings, "memory_used", "bytes", Combine::sum)) {
    const auto total = overall_reading(readings, "memory_total", "bytes", Combine::sum);
    rows +=
        gauge("Memory", amount(*used, "bytes") + (total ? " of " + amount(*total, "bytes") : ""),
              *used, total);
  }
  return rows;
}

/// Returns the rows of a <dl>, one for each name of a reading.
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

Markup holder_lines(const DeviceReport& report, const Markup& prefix) {
  Markup lines;
  for (const auto& holder : report.holders) {
    if (holder.via.empty()) lines += markup("<li>{}{}</li>", prefix, render_holder(holder));
  }
  return lines;
}

Markup holder_list(const Card& card) {
  auto lines = holder_lines(*card.report, {});
  for (const auto* parent : card.parents) {
    lines += holder_lines(*parent, markup("<small>with all of {}</small>", parent->device.name));
  }
  for (const auto* part : card.parts) {
    lines += holder_lines(*part, markup("<small>{}</small>", part->device.name));
  }
  if (!lines.empty()) return markup(R"(<ul class="holders" aria-label="Holders">{}</ul>)", lines);
  return markup(R"(<p class="vacant">{}</p>)",
                card.report->excluded ? "Excluded by the configuration" : "No holder");
}

Markup reasons(const Card& card) {
  const auto& own = card.report->health;
  auto lines = if_any(R"(<p class="reason">{}</p>)", own.reason);
  if (const auto& cordon = card.report->cordon) {
    lines +=
        markup(R"(<p class="reason">It is {}</p>)", cordon_text(card.report->device.name, *cordon));
  }
  for (const auto& [name, notice] : card.report->notices)
    lines += markup(R"(<p class="reason">Notice <bdi>{}</bdi>: {}</p>)", name, notice.reason);
  for (const auto* part : card.parts) {
    if (part->health.health <= own.health) continue;
    lines += markup(R"(<p class="reason"><bdi>{}</bdi> is {}: {}</p>)", part->device.name,
                    to_string(part->health.health), part->health.reason);
  }
  return lines;
}

Markup detail_row(std::string_view name, std::string_view value) {
  return value.empty() ? Markup{} : markup("<div><dt>{}</dt><dd>{}</dd></div>", name, value);
}

Markup details(const Card& card) {
  const auto& device = card.report->device;
  auto rows = detail_row("id", device.hardware_id);
  rows += detail_row("PCI", device.pci_address);
  rows += detail_row("driver", device.driver_version);
  rows += detail_row("firmware", device.firmware_version);
  Markup parts;
  for (const auto* part : card.parts) parts += markup("<dd>{}</dd>", part->device.name);
  rows += if_any("<div><dt>parts</dt>{}</div>", parts);
  rows += all_readings(card.report->readings);
  const auto count = card.parts.empty() ? Markup{} : markup(" · {} parts", card.parts.size());
  return markup("<details><summary>Details{}</summary><dl>{}</dl></details>", count, rows);
}

}  // namespace

Markup badge(Health health, std::string_view word) {
  return markup(R"(<span class="badge {}">{}</span>)", to_string(health), word);
}

Markup render_holder(const Holder& holder) {
  const auto& name = holder.pod.empty() ? holder.claim : holder.pod;
  std::vector<std::string> notes;
  if (holder.pod.empty()) notes.emplace_back("a claim whose pod is not known");
  if (!holder.container.empty()) notes.push_back("container " + holder.container);
  if (holder.admin) notes.emplace_back("admin access");
  if (holder.stranded)
    notes.push_back(std::string("stranded, since it cannot start: ") + stranded_fix);
  return markup("<b>{}{}</b>{}", if_any("{}/", holder.namespace_name), name,
                if_any(" <small>{}</small>", join(notes)));
}

Markup render_card(const Card& card) {
  const auto& report = *card.report;
  const auto* health = to_string(report.health.health);
  return markup(
      R"(<li class="card {}"><header><h4>{}</h4>{}</header><p class="model">{}{}</p>{}{}{}{}</li>)"
      "\n",
      health, report.device.name, badge(report.health.health, health), report.device.model,
      report.present ? "" : " (missing)", reasons(card), holder_list(card),
      if_any(R"(<dl class="gauges">{}</dl>)", gauges(report.readings)), details(card));
}

}  // namespace polydra::core::page
