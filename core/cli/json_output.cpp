// What -o json prints. Scripts depend on these fields, so never rename or remove one.
#include "core/base/text.hpp"
#include "core/cli/output.hpp"

namespace polydra::core {
namespace {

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
          {"stranded", holder.stranded},
          {"share", holder.share}};
}

Json json_of(const Cordon& cordon) {
  return {{"device", cordon.device},
          {"by", cordon.by},
          {"reason", cordon.reason},
          {"time", format_timestamp(cordon.time)},
          {"automatic", cordon.automatic}};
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
  auto notices = Json::array();
  for (const auto& [name, notice] : report.notices)
    notices.push_back({{"name", name}, {"value", notice.value}, {"reason", notice.reason}});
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
          {"since", report.since == 0 ? "" : format_timestamp(report.since)},
          {"cordon", report.cordon ? json_of(*report.cordon) : Json()},
          {"chips", report.chips},
          {"notices", notices},
          {"on_demand", device.on_demand},
          {"shares", device.shares},
          {"shares_held", report.shares_held},
          {"holders", list_of(report.holders)},
          {"attributes", attributes},
          {"capacity", device.capacities},
          {"temperature_celsius", or_null(temperature_of(report.readings))},
          {"power_watts", or_null(power_of(report.readings))},
          {"readings", list_of(report.readings)}};
}

}  // namespace

Json devices_json(const std::vector<DeviceReport>& devices) {
  auto list = Json::array();
  for (const auto& device : devices) list.push_back(json_of(device));
  return list;
}

Json claims_json(const std::vector<ClaimReport>& claims) { return list_of(claims); }

}  // namespace polydra::core
