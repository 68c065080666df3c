#include "controller/objects/dra.hpp"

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

/// Of "request" or "request/subrequest".
const Json::array_t& requested_tolerations(const Json& claim, const std::string& name) {
  static const Json::array_t none;
  for (const auto& request : items_of(member(member(claim, "spec"), "devices"), "requests")) {
    const auto main = text_of(request, "name");
    if (main == name)  // v1beta1 has no "exactly".
      return items_of(request.contains("exactly") ? member(request, "exactly") : request,
                      "tolerations");
    for (const auto& subrequest : items_of(request, "firstAvailable")) {
      if (main + "/" + text_of(subrequest, "name") == name)
        return items_of(subrequest, "tolerations");
    }
  }
  return none;
}

}  // namespace

DeviceTaint parse_device_taint(const Json& taint) {
  return {text_of(taint, "key"), text_of(taint, "value"), text_of(taint, "effect"),
          time_of(taint, "timeAdded")};
}

const Json& device_body(const Json& device) {
  return device.contains("basic") ? member(device, "basic") : device;
}

PublishedDevice parse_published_device(const Json& device) {
  const auto& body = device_body(device);
  PublishedDevice parsed{text_of(device, "name")};
  for (const auto& [name, value] : members_of(body, "attributes")) {
    if (auto attribute = parse_attribute(value)) parsed.attributes[name] = std::move(*attribute);
  }
  for (const auto& [name, value] : members_of(body, "capacity"))
    parsed.capacities[name] = text_of(value, "value");
  for (const auto& taint : items_of(body, "taints"))
    parsed.taints.push_back(parse_device_taint(taint));
  parsed.shareable = bool_of(body, "allowMultipleAllocations");
  return parsed;
}

bool DeviceToleration::tolerates(const DeviceTaint& taint) const {
  return (effect.empty() || effect == taint.effect) && (key.empty() || key == taint.key) &&
         (!value || *value == taint.value);
}

DeviceToleration parse_toleration(const Json& toleration) {
  const bool any_value = text_of(toleration, "operator") == "Exists";
  return {text_of(toleration, "key"),
          any_value ? std::nullopt : std::optional(text_of(toleration, "value")),
          text_of(toleration, "effect"), int_of(toleration, "tolerationSeconds")};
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

// The API bounds all of these but the owner's UID. To leave out a toleration would evict a pod.
Watched AllocatedClaim::watched() {
  return {resources::claims.with(
      "metadata{ownerReferences[controller=true]{controller uid}} "
      "spec{devices{requests{name tolerations exactly{tolerations} "
      "firstAvailable{name tolerations}}}} "
      "status{reservedFor allocation{devices{results{request driver pool device tolerations}}}}",
      Resource::no_limit)};
}

std::optional<AllocatedClaim> AllocatedClaim::parse(const Json& object) {
  const auto& status = member(object, "status");
  const auto& results = items_of(member(member(status, "allocation"), "devices"), "results");
  if (results.empty()) return std::nullopt;
  const auto meta = parse_meta(object);
  AllocatedClaim claim{{{meta.namespace_name, meta.name}, meta.uid}};
  for (const auto& result : results) {
    AllocatedDevice device{text_of(result, "request"), text_of(result, "driver"),
                           text_of(result, "pool"), text_of(result, "device")};
    // Early schedulers do not copy them to the result (Kubernetes issue 134434).
    const auto& copied = items_of(result, "tolerations");
    for (const auto& toleration :
         copied.empty() ? requested_tolerations(object, device.request) : copied)
      device.tolerations.push_back(parse_toleration(toleration));
    claim.devices.push_back(std::move(device));
  }
  for (const auto& consumer : items_of(status, "reservedFor")) {
    if (text_of(consumer, "apiGroup").empty() && text_of(consumer, "resource") == "pods")
      claim.pods[text_of(consumer, "uid")] = text_of(consumer, "name");
    else
      claim.reserved_for_group = true;
  }
  if (const auto* owner = meta.controller(); owner != nullptr && claim.pods.contains(owner->uid))
    claim.controlling_pod = owner->uid;
  return claim;
}

}  // namespace polydra::controller
