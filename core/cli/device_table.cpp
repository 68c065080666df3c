// The table of `polydra devices`: a row for each chip, with its partitions and trays under it.
#include <fmt/core.h>

#include "core/base/terminal.hpp"
#include "core/base/text.hpp"
#include "core/cli/output.hpp"

namespace polydra::core {
namespace {

constexpr std::size_t device_table_width = 120;
constexpr std::size_t widest_holders = 40;
constexpr std::size_t widest_model = 20;
constexpr std::size_t holder_column = 4;

std::vector<std::string> holder_names(const std::vector<Holder>& holders) {
  std::vector<std::string> names;
  for (const auto& holder : holders) {
    auto name = holder.pod.empty() ? "claim:" : std::string();
    if (!holder.namespace_name.empty()) name += holder.namespace_name + "/";
    name += (holder.pod.empty() ? holder.claim : holder.pod) + (holder.admin ? "(admin)" : "");
    if (!holder.via.empty()) name += "(via:" + holder.via + ")";
    if (holder.stranded) name += "(stranded)";
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names;
}

std::string rounded(std::optional<double> value, std::string_view unit) {
  return value ? fmt::format("{:.0f}{}", *value, unit) : "";
}

bool has_own_cordon(const DeviceReport& report) {
  return report.cordon && report.cordon->device == report.device.name;
}

/// `chip` is the row that it stands under, if any. What that row says is not repeated.
std::string remarks(const DeviceReport& report, const DeviceReport* chip) {
  std::vector<std::string> parts;
  if (std::ranges::any_of(report.holders, &Holder::stranded))
    parts.push_back(fmt::format("stranded by a pod that cannot start: {}", stranded_fix));
  if (report.excluded && (chip == nullptr || !chip->excluded)) parts.emplace_back("excluded");
  if (report.cordon && (chip == nullptr || has_own_cordon(report) || chip->cordon != report.cordon))
    parts.push_back(cordon_text(report.device.name, *report.cordon));
  if (!report.health.reason.empty() &&
      (chip == nullptr || report.health.health > chip->health.health))
    parts.push_back(report.health.reason);
  for (const auto& [name, notice] : report.notices)
    parts.push_back("notice: " + (notice.reason.empty() ? name : notice.reason));
  return join(parts, "; ");
}

struct DeviceRow {
  Row cells;
  std::vector<std::string> holders;
  /// Some of its holders have no row of their own.
  bool must_name_holders = false;
};

DeviceRow device_row(const DeviceReport& report, const DeviceReport* chip,
                     const std::set<const DeviceReport*>& shown) {
  const auto health = report.health.health;
  const auto colour = health == Health::healthy     ? Colour::good
                      : health == Health::unhealthy ? Colour::bad
                                                    : Colour::warning;
  const auto has_row = [&](const Holder& holder) {
    return std::ranges::any_of(shown, [&](const DeviceReport* other) {
      return other->backend == report.backend && other->device.name == holder.via;
    });
  };
  return {{{report.backend},
           {(chip != nullptr ? "  " : "") + report.device.name,
            report.excluded || report.cordon ? Colour::faint : Colour::none},
           {printable(report.device.model, widest_model)},
           {to_string(health), colour},
           {},
           {report.numa_node ? std::to_string(*report.numa_node) : ""},
           {rounded(temperature_of(report.readings), "C")},
           {rounded(power_of(report.readings), "W")},
           {remarks(report, chip)}},
          holder_names(report.holders),
          !std::ranges::all_of(report.holders, has_row)};
}

/// Fills in the holders, which are counted instead where their names would take too much room.
std::vector<Row> with_holders(const std::vector<DeviceRow>& rows,
                              const std::vector<std::string>& headings) {
  std::vector<Row> cells;
  cells.reserve(rows.size());
  for (const auto& row : rows) cells.emplace_back(row.cells.begin(), row.cells.end() - 1);
  const auto others = table_width(headings, cells) - headings[holder_column].size();
  const auto room = std::min(widest_holders, std::max(device_table_width, others) - others);
  cells.clear();
  for (const auto& [given, holders, must_name_holders] : rows) {
    auto& row = cells.emplace_back(given);
    auto& holder = row[holder_column].text = join(holders, ",");
    auto& remark = row.back().text;
    if (holder.size() > room) {
      holder = fmt::format("{} pod{}", holders.size(), holders.size() == 1 ? "" : "s");
      if (must_name_holders) remark += (remark.empty() ? "held by " : "; held by ") + join(holders);
    }
  }
  return cells;
}

bool is_worth_a_row(const DeviceReport& secondary, const DeviceReport& chip) {
  return !secondary.holders.empty() || !remarks(secondary, &chip).empty();
}

}  // namespace

DeviceTable devices_text(const std::vector<DeviceReport>& devices, Folding folding) {
  std::map<std::pair<std::string, std::string>, const DeviceReport*> chips;
  for (const auto& report : devices) {
    if (!report.device.secondary) chips[{report.backend, report.device.name}] = &report;
  }
  // A tray stands under the first of its chips. Null is for those whose chips are not listed.
  std::map<const DeviceReport*, std::vector<const DeviceReport*>> under;
  std::set<const DeviceReport*> shown;
  DeviceTable result;
  for (const auto& report : devices) {
    if (!report.device.secondary) continue;
    const auto name = std::ranges::find_if(report.chips, [&](const auto& chip) {
      return chips.contains({report.backend, chip});
    });
    const auto* chip = name == report.chips.end() ? nullptr : chips.at({report.backend, *name});
    if (chip != nullptr && folding == Folding::idle_parts && !is_worth_a_row(report, *chip)) {
      ++result.folded;
    } else {
      under[chip].push_back(&report);
      shown.insert(&report);
    }
  }
  std::vector<DeviceRow> rows;
  for (const auto& report : devices) {
    if (report.device.secondary && std::ranges::count(under[nullptr], &report) == 0) continue;
    rows.push_back(device_row(report, nullptr, shown));
    for (const auto* part : under[&report]) rows.push_back(device_row(*part, &report, shown));
  }
  const std::vector<std::string> headings{"BACKEND", "NAME", "MODEL", "HEALTH", "HOLDER",
                                          "NUMA",    "TEMP", "POWER", "REASON"};
  result.text = table(headings, with_holders(rows, headings), device_table_width);
  return result;
}

}  // namespace polydra::core
