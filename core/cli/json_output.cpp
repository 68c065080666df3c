#include "core/cli/json_output.hpp"

#include <fmt/core.h>

#include "core/base/json.hpp"
#include "core/base/text.hpp"
#include "core/status/report/headline_readings.hpp"

namespace polydra::core {
namespace {

// All in ASCII, so that no control character reaches a terminal.
std::string printed(const Json& json, JsonLayout layout = JsonLayout::indented) {
  const int indent = layout == JsonLayout::indented ? 2 : -1;
  return json.dump(indent, ' ', true, Json::error_handler_t::replace) + '\n';
}

template <class Number>
Json or_null(const std::optional<Number>& number) {
  return number ? Json(*number) : Json();
}

Json value_of(const Attribute& attribute) {
  if (attribute.type == Attribute::Type::boolean) return attribute.text == "true";
  if (attribute.type == Attribute::Type::integer) return or_null(parse_int(attribute.text));
  return attribute.text;
}

Json json_of(const Holder& holder) {
  return {{"namespace", holder.namespace_name},
          {"pod", holder.pod},
          {"container", holder.container},
          {"claim", holder.claim},
          {"admin", holder.admin},
          {"via", holder.via},
          {"stranded", holder.stranded}};
}

Json json_of(const Reading& reading) {
  return {{"name", reading.name},
          {"unit", reading.unit},
          {"part", reading.part},
          {"value", reading.value}};
}

Json json_of(const ClaimReport& claim) {
  return {{"backend", claim.backend},          {"driver", claim.driver},   {"uid", claim.uid},
          {"namespace", claim.namespace_name}, {"name", claim.name},       {"state", claim.state},
          {"problem", claim.problem},          {"devices", claim.devices}, {"pods", claim.pods}};
}

Json json_of(const Finding& finding) {
  return {{"check", finding.check},     {"status", to_string(finding.outcome)},
          {"summary", finding.summary}, {"details", finding.details},
          {"rule", finding.rule},       {"fix", finding.fix}};
}

template <class Item>
Json list_of(const std::vector<Item>& items) {
  auto list = Json::array();
  for (const auto& item : items) list.push_back(json_of(item));
  return list;
}

Json json_of(const DeviceReport& report) {
  const auto& device = report.device;
  auto attributes = Json::object();
  for (const auto& [name, attribute] : device.attributes) attributes[name] = value_of(attribute);
  return {{"backend", report.backend},
          {"driver", report.driver},
          {"name", device.name},
          {"hardware_id", device.hardware_id},
          {"model", device.model},
          {"kind", device.secondary ? "secondary" : "primary"},
          {"pci_address", device.pci_address},
          {"numa_node", or_null(report.numa_node)},
          {"driver_version", device.driver_version},
          {"firmware_version", device.firmware_version},
          {"present", report.present},
          {"excluded", report.excluded},
          {"health", to_string(report.health.health)},
          {"reason", report.health.reason},
          {"holders", list_of(report.holders)},
          {"attributes", attributes},
          {"capacity", device.capacities},
          {"temperature_celsius", or_null(temperature_of(report.readings))},
          {"power_watts", or_null(power_of(report.readings))},
          {"readings", list_of(report.readings)}};
}

}  // namespace

std::string findings_json(const Findings& findings) {
  return printed(
      {{"ok", count_of(Outcome::failed, findings) == 0}, {"findings", list_of(findings)}});
}

std::string devices_json(const std::vector<DeviceReport>& devices, JsonLayout layout) {
  auto list = Json::array();
  for (const auto& device : devices) list.push_back(json_of(device));
  return printed(list, layout);
}

std::string claims_json(const std::vector<ClaimReport>& claims) { return printed(list_of(claims)); }

std::string config_json(const CheckedConfig& checked) {
  auto settings = Json::object();
  for (const auto& [backend, name, value, help] : checked.settings) {
    settings[backend.empty() ? name : "backends." + backend + "." + name] = {
        {"value", value ? Json(value->text) : Json()}, {"origin", value ? value->origin : ""}};
  }
  auto errors = Json::array();
  auto causes = Json::array();
  for (const auto& error : checked.errors) {
    errors.push_back(error.message);
    causes.push_back({{"backend", error.backend}, {"cause", error.cause}});
  }
  return printed({{"ok", checked.errors.empty()},
                  {"errors", errors},
                  {"causes", causes},
                  {"warnings", checked.warnings},
                  {"settings", settings}});
}

std::string toml_string(const std::string& text) {
  std::string quoted = "\"";
  for (std::string_view rest = text; !rest.empty();) {
    const auto [length, code] = first_character(rest);
    const auto bytes = rest.substr(0, length);
    rest.remove_prefix(length);
    const bool is_hidden = printable(bytes) != bytes;
    if (is_hidden && code.value_or(0) > 0xffff) {
      // JSON's escape would be a surrogate pair, which TOML refuses.
      quoted += fmt::format("\\U{:08X}", code.value_or(0));
    } else {
      const auto one = Json(bytes).dump(-1, ' ', is_hidden, Json::error_handler_t::replace);
      quoted.append(one, 1, one.size() - 2);
    }
  }
  return quoted + '"';
}

}  // namespace polydra::core
