#include "controller/kubectl/fleet/device_output.hpp"

#include <span>

#include "controller/kubectl/fleet/phrases.hpp"
#include "core/base/terminal.hpp"

namespace polydra::controller::kubectl::fleet {
namespace {

constexpr std::size_t table_columns = 120;
constexpr std::size_t widest_model = 16;
constexpr std::size_t widest_pods = 40;
constexpr std::size_t narrowest_pods = 8;
constexpr std::size_t model_column = 2;

using Related = std::vector<const Device*>;

std::size_t severity(const std::string& health) {
  constexpr std::array<std::string_view, 3> milder{"healthy", "degraded", "unknown"};
  return static_cast<std::size_t>(std::ranges::find(milder, health) - milder.begin());
}

std::string age_text(std::time_t since, std::time_t now) {
  if (since == 0) return "";
  const auto seconds = std::max<std::time_t>(now - since, 0);
  // As in kubectl, a unit is used only once there are two of it.
  for (const auto& [length, unit] : {std::pair(86'400, 'd'), {3600, 'h'}, {60, 'm'}}) {
    if (seconds / length >= 2) return fmt::format("{}{}", seconds / length, unit);
  }
  return fmt::format("{}s", seconds);
}

std::string withheld_text(const Device& device) {
  switch (device.withheld) {
    case core::Withheld::no_taints:
      return device.health == "healthy" && !device.cordon
                 ? "withheld with another chip of its board"
                 : "withheld, since the cluster has no device taints";
    case core::Withheld::no_counters:
      return "withheld, since its counters cannot be published";
    case core::Withheld::in_use:
      return "withheld while a claim holds a part of it";
    case core::Withheld::no:
    case core::Withheld::excluded:
      break;
  }
  return "";
}

/// The agent's taints for health, cordons and exclusions only repeat the device's state.
bool repeats_state(const Device& device, const Taint& taint) {
  const auto word = core::between(taint.key, device.driver + "/", "").value_or("");
  return taint.rule.empty() && (word == device.health || (word == "cordoned" && device.cordon) ||
                                (word == "excluded" && device.excluded));
}

bool has_taint(const Device& device, const Taint& taint) {
  return std::ranges::any_of(device.taints, [&](const Taint& other) {
    return other.key == taint.key && other.effect == taint.effect;
  });
}

std::string taint_remark(const Taint& taint, const Related& parts) {
  if (taint.rule.empty()) return "tainted " + taint_text(taint);
  const auto missed = std::ranges::count_if(parts, [&](const Device* part) {
    return part->withheld == core::Withheld::no && !has_taint(*part, taint);
  });
  return fmt::format("tainted {} by the rule {}{}", taint_text(taint), taint.rule,
                     missed == 0
                         ? ""
                         : fmt::format(", which misses {} overlapping it",
                                       counted(static_cast<std::size_t>(missed), "device")));
}

/// Leaves out what the rows of its `chips` say. `parts` are those that overlap it, if it is a chip.
std::vector<std::string> remarks_on(const Device& device, const Related& chips,
                                    const Related& parts) {
  const auto is_new = [&](const auto& said_of) {
    return std::ranges::none_of(chips, [&](const Device* chip) { return said_of(*chip); });
  };
  std::vector<std::string> remarks;
  if (is_new(
          [&](const Device& chip) { return severity(chip.health) >= severity(device.health); })) {
    if (!device.reason.empty()) remarks.push_back(device.reason);
    if (device.reason.empty() && !chips.empty()) remarks.push_back(device.health);
  }
  if (device.cordon && is_new([&](const Device& chip) { return chip.cordon == device.cordon; }))
    remarks.push_back(core::cordon_text(device.name, *device.cordon));
  if (device.excluded && is_new([](const Device& chip) { return chip.excluded; }))
    remarks.emplace_back("excluded");
  for (const auto& taint : device.taints) {
    if (!repeats_state(device, taint) &&
        is_new([&](const Device& chip) { return has_taint(chip, taint); }))
      remarks.push_back(taint_remark(taint, parts));
  }
  for (const auto& request : device.requests) remarks.push_back(request_text(request));
  return remarks;
}

std::vector<std::string> holder_names(const Device& device) {
  std::vector<std::string> names;
  for (const auto& holder : device.holders) {
    add_once(
        names,
        fmt::format(
            "{}{}{}", holder.pod.empty() ? "claim:" : "",
            ObjectName{holder.namespace_name, holder.pod.empty() ? holder.claim : holder.pod}.key(),
            holder.admin ? "(admin)" : ""));
  }
  return names;
}

struct DeviceRow {
  const Device* device;
  /// As the maintenance commands take it, and indented if it stands under its chip.
  std::string name;
  std::vector<std::string> remarks;
};

/// Turns the devices of one node into rows.
class NodeRows {
 public:
  NodeRows(std::span<const Device> devices, bool all) : devices_(devices), all_(all) {
    for (const auto& device : devices) {
      if (!device.secondary) continue;
      for (const auto& chip : devices) {
        if (chip.secondary || chip.driver != device.driver ||
            std::ranges::count(device.chips, chip.name) == 0)
          continue;
        chips_[&device].push_back(&chip);
        parts_[&chip].push_back(&device);
      }
    }
  }

  void add_to(std::vector<DeviceRow>& rows) {
    for (const auto& device : devices_) {
      if (!chips_[&device].empty()) continue;
      const auto& parts = parts_[&device];
      rows.push_back(row_of(device, "", remarks_on(device, {}, parts)));
      if (!device.stale.empty()) rows.back().remarks.push_back("may be stale: " + device.stale);
      for (const auto* part : parts) {
        // A tray stands under the first of its chips.
        if (chips_[part].front() != &device) continue;
        auto remarks = remarks_on(*part, chips_[part], {});
        if (all_ || !remarks.empty()) rows.push_back(row_of(*part, "  ", std::move(remarks)));
      }
    }
  }

 private:
  DeviceRow row_of(const Device& device, const std::string& indent,
                   std::vector<std::string> remarks) const {
    if (auto withheld = withheld_text(device); !withheld.empty())
      remarks.push_back(std::move(withheld));
    const bool has_namesake = devices_.front().driver != devices_.back().driver &&
                              std::ranges::count(devices_, device.name, &Device::name) > 1;
    return {&device, indent + (has_namesake ? device.driver + "/" : "") + device.name,
            std::move(remarks)};
  }

  std::span<const Device> devices_;
  bool all_;
  std::map<const Device*, Related> chips_;
  std::map<const Device*, Related> parts_;
};

/// The cells before the pods.
core::Row first_cells(const DeviceRow& row, std::time_t now) {
  using core::Colour;
  const auto& device = *row.device;
  const auto colour = device.health == "healthy"     ? Colour::good
                      : device.health == "unhealthy" ? Colour::bad
                                                     : Colour::warning;
  return {{device.node},
          {row.name, device.excluded || device.cordon ? Colour::faint : Colour::none},
          {core::printable(device.model, widest_model)},
          {device.health, colour},
          {age_text(device.since, now)}};
}

/// As core::table_width, with a gap after each column. It counts bytes, which is much quicker.
std::size_t width_without_pods(const std::vector<std::string>& headings,
                               const std::vector<core::Row>& cells) {
  constexpr std::size_t gap = 2;
  std::size_t total = gap + headings.back().size();
  for (std::size_t column = 0; column + 2 < headings.size(); ++column) {
    auto width = headings[column].size();
    for (const auto& row : cells) width = std::max(width, row[column].text.size());
    total += width + gap;
  }
  return total;
}

std::string table_of(std::vector<DeviceRow> rows, std::time_t now) {
  std::vector<std::string> headings{"NODE", "DEVICE", "MODEL", "HEALTH", "SINCE", "PODS", "REASON"};
  std::vector<core::Row> cells;
  cells.reserve(rows.size());
  for (const auto& row : rows) cells.push_back(first_cells(row, now));
  // Where the names of nodes are long, the model is the first to go.
  if (width_without_pods(headings, cells) + narrowest_pods > table_columns) {
    headings.erase(headings.begin() + model_column);
    for (auto& row : cells) row.erase(row.begin() + model_column);
  }
  const auto others = width_without_pods(headings, cells);
  const auto room = std::min(widest_pods, std::max(table_columns, others) - others);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const auto names = holder_names(*rows[i].device);
    auto pods = join(names, ",");
    if (pods.size() > room) {
      pods = counted(names.size(), "pod");
      rows[i].remarks.push_back("held by " + join(names));
    }
    cells[i].push_back({std::move(pods)});
    cells[i].push_back({join(rows[i].remarks, "; ")});
  }
  return core::table(headings, cells, table_columns);
}

std::string time_text(std::time_t time) { return time == 0 ? "" : core::format_timestamp(time); }

// The JSON is written as text, since building its values takes longer than listing the cluster.

std::string json_string(const std::string& text) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  return std::ranges::all_of(text, is_plain)
             ? '"' + text + '"'
             : Json(text).dump(-1, ' ', true, Json::error_handler_t::replace);
}

template <class Item, class Write>
std::string json_list(const std::vector<Item>& items, const Write& write) {
  std::string text = "[";
  for (const auto& item : items) text.append(text.size() == 1 ? "" : ",").append(write(item));
  return text + ']';
}

std::string cordon_json(const std::optional<core::Cordon>& cordon) {
  if (!cordon) return "null";
  return fmt::format(R"({{"device":{},"by":{},"reason":{},"time":"{}","automatic":{}}})",
                     json_string(cordon->device), json_string(cordon->by),
                     json_string(cordon->reason), time_text(cordon->time), cordon->automatic);
}

std::string holder_json(const Holder& holder) {
  return fmt::format(R"({{"namespace":{},"pod":{},"claim":{},"via":{},"admin":{}}})",
                     json_string(holder.namespace_name), json_string(holder.pod),
                     json_string(holder.claim), json_string(holder.via), holder.admin);
}

std::string taint_json(const Taint& taint) {
  return fmt::format(R"({{"key":{},"value":{},"effect":{},"rule":{}}})", json_string(taint.key),
                     json_string(taint.value), json_string(taint.effect), json_string(taint.rule));
}

std::string request_json(const core::MaintenanceRequest& request) {
  return fmt::format(R"({{"action":"{}","by":{},"reason":{},"time":"{}"}})",
                     core::to_string(request.action), json_string(request.by),
                     json_string(request.reason), time_text(request.time));
}

std::string device_json(const Device& device) {
  // Both are in the order of their enums.
  constexpr std::array withheld_words{"", "excluded", "no-taints", "no-counters", "in-use"};
  constexpr std::array source_words{"annotation", "agent", "taints", "node"};
  const auto* kind = device.secondary ? "secondary" : "primary";
  std::vector<std::string> pods;
  for (const auto& holder : device.holders) {
    if (!holder.pod.empty()) add_once(pods, ObjectName{holder.namespace_name, holder.pod}.key());
  }
  std::ranges::sort(pods);
  return fmt::format(
      R"({{"node":{},"name":{},"driver":{},"model":{},"kind":"{}","chips":{},"health":{},)"
      R"("reason":{},"since":"{}","cordon":{},"excluded":{},"withheld":"{}","taints":{},)"
      R"("pods":{},"holders":{},"requests":{},"stale":{},"source":"{}"}})",
      json_string(device.node), json_string(device.name), json_string(device.driver),
      json_string(device.model), device.source == Source::node ? "resource" : kind,
      json_list(device.chips, json_string), json_string(device.health), json_string(device.reason),
      time_text(device.since), cordon_json(device.cordon), device.excluded,
      withheld_words.at(static_cast<std::size_t>(device.withheld)),
      json_list(device.taints, taint_json), json_list(pods, json_string),
      json_list(device.holders, holder_json), json_list(device.requests, request_json),
      json_string(device.stale), source_words.at(static_cast<std::size_t>(device.source)));
}

}  // namespace

DeviceTable devices_table(const std::vector<Device>& devices, bool all, std::time_t now) {
  std::vector<DeviceRow> rows;
  for (auto first = devices.begin(); first != devices.end();) {
    const auto end = std::find_if(first, devices.end(),
                                  [&](const Device& device) { return device.node != first->node; });
    NodeRows({first, end}, all).add_to(rows);
    first = end;
  }
  const auto folded = devices.size() - rows.size();
  return {table_of(std::move(rows), now), folded};
}

void write_devices_json(const std::vector<Device>& devices,
                        const std::function<void(std::string_view)>& write) {
  constexpr std::size_t piece_size = 32'000;
  std::string text = "[";
  for (const auto& device : devices) {
    text += &device == devices.data() ? "\n" : ",\n";
    text += device_json(device);
    if (text.size() < piece_size) continue;
    write(text);
    text.clear();
  }
  write(text + (devices.empty() ? "]\n" : "\n]\n"));
}

}  // namespace polydra::controller::kubectl::fleet
