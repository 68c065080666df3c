#include "controller/objects/device_slice.hpp"

namespace polydra::controller {
namespace {

std::optional<DeviceAttribute> parse_attribute(const Json& json) {
  using Type = DeviceAttribute::Type;
  if (json.contains("string")) return {{Type::string, text_of(json, "string")}};
  if (json.contains("version")) return {{Type::version, text_of(json, "version")}};
  if (json.contains("int")) return {{Type::integer, to_text(member(json, "int"))}};
  if (json.contains("bool")) return {{Type::boolean, to_text(member(json, "bool"))}};
  return std::nullopt;
}

PublishedDevice parse_published_device(const Json& json) {
  const auto& body = json.contains("basic") ? member(json, "basic") : json;  // As in v1beta1.
  PublishedDevice device{text_of(json, "name")};
  for (const auto& [name, value] : members_of(body, "attributes")) {
    if (auto attribute = parse_attribute(value)) device.attributes[name] = std::move(*attribute);
  }
  for (const auto& [name, value] : members_of(body, "capacity"))
    device.capacities[name] = text_of(value, "value");
  for (const auto& taint : items_of(body, "taints"))
    device.taints.push_back(parse_device_taint(taint));
  device.shareable = bool_of(body, "allowMultipleAllocations");
  return device;
}

}  // namespace

DeviceTaint parse_device_taint(const Json& taint) {
  return {text_of(taint, "key"), text_of(taint, "value"), text_of(taint, "effect"),
          time_of(taint, "timeAdded")};
}

std::optional<DeviceSlice> DeviceSlice::parse(const Json& object) {
  const auto& spec = member(object, "spec");
  const auto& pool = member(spec, "pool");
  DeviceSlice slice{text_of(spec, "driver"), text_of(pool, "name"),
                    int_of(pool, "generation").value_or(0), text_of(spec, "nodeName")};
  for (const auto& device : items_of(spec, "devices"))
    slice.devices.push_back(parse_published_device(device));
  return slice;
}

}  // namespace polydra::controller
