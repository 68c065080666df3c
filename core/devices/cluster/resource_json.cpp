#include "core/devices/cluster/resource_json.hpp"

#include "core/base/error.hpp"
#include "core/base/json.hpp"
#include "core/base/names.hpp"
#include "core/base/quantity.hpp"
#include "core/base/text.hpp"

namespace polydra::core {
namespace {

constexpr const char* manager_label = "app.kubernetes.io/managed-by";
constexpr const char* manager = "polydra";

std::string as_written(const Json& value) {
  return value.is_string() ? value.get<std::string>() : to_text(value);
}

GivenValue to_value(const Json& json) {
  using Shape = GivenValue::Shape;
  if (json.is_object()) return {Shape::object, "an object"};
  if (json.is_null()) return {Shape::other, "null"};
  if (!json.is_array()) {
    const auto type = json.is_string()    ? OptionType::string
                      : json.is_boolean() ? OptionType::boolean
                                          : OptionType::integer;
    return {.text = as_written(json), .strict_type = type};
  }
  GivenValue list{Shape::list};
  for (const auto& item : json) {
    if (item.is_structured() || item.is_null()) return {Shape::other, "a list of other than text"};
    list.items.push_back(as_written(item));
  }
  return list;
}

// NOLINTNEXTLINE(misc-no-recursion): the limit on the names' length bounds the depth.
void add_parameters(const Json& object, const std::string& prefix, GivenValues& parameters) {
  // Each member's name repeats its object's, which a tenant could make kilobytes long.
  constexpr std::size_t longest_prefix = 128;
  for (const auto& [key, value] : object.get_ref<const Json::object_t&>()) {
    const auto name = prefix + key;
    parameters[name] = to_value(value);
    if (value.is_object() && name.size() < longest_prefix)
      add_parameters(value, name + '.', parameters);
  }
}

std::set<std::string> requests_for_all(const Json& devices) {
  std::set<std::string> names;
  const auto is_for_all = [](const Json& ask) { return text_of(ask, "allocationMode") == "All"; };
  for (const auto& request : items_of(devices, "requests")) {
    const auto name = text_of(request, "name");
    // v1beta1 has no `exactly`.
    if (is_for_all(member(request, "exactly")) || is_for_all(request)) names.insert(name);
    for (const auto& alternative : items_of(request, "firstAvailable")) {
      if (is_for_all(alternative)) names.insert(name + "/" + text_of(alternative, "name"));
    }
  }
  return names;
}

OpaqueConfig to_config(const Json& json) {
  const auto& opaque = member(json, "opaque");
  return {text_of(json, "source") == "FromClass", texts_of(json, "requests"),
          text_of(opaque, "driver"), parameters_from_json(member(opaque, "parameters"))};
}

AllocatedDevice to_allocated(const Json& json) {
  AllocatedDevice device{text_of(json, "request"),
                         text_of(json, "driver"),
                         text_of(json, "pool"),
                         text_of(json, "device"),
                         member(json, "adminAccess") == true,
                         text_of(json, "shareID")};
  for (const auto& [name, quantity] : members_of(json, "consumedCapacity")) {
    device.share[name] = share_amount(as_written(quantity));
  }
  return device;
}

Attribute to_attribute(const Json& json) {
  using Type = Attribute::Type;
  if (json.contains("int")) return {Type::integer, as_written(json["int"])};
  if (json.contains("bool")) return {Type::boolean, as_written(json["bool"])};
  if (json.contains("version")) return {Type::version, as_written(json["version"])};
  return {Type::string, text_of(json, "string")};
}

RequestPolicy to_policy(const Json& json) {
  const auto amount = [](const Json& object, const char* key) {
    return parse_quantity(text_of(object, key)).value_or(0);
  };
  const auto& range = member(json, "validRange");
  return {amount(json, "default"), amount(range, "min"), amount(range, "max"),
          amount(range, "step")};
}

Json policy_json(const RequestPolicy& policy) {
  Json json{{"default", format_quantity(policy.default_amount)}};
  if (policy.min == 0 && policy.max == 0 && policy.step == 0) return json;
  auto& range = json["validRange"];
  range["min"] = format_quantity(policy.min);
  if (policy.max > 0) range["max"] = format_quantity(policy.max);
  if (policy.step > 0) range["step"] = format_quantity(policy.step);
  return json;
}

// Both a slice's totals and a device's consumption are lists of sets; only the name's key differs.
Amounts to_counters(const Json::array_t& sets, const char* name_key) {
  Amounts counters;
  for (const auto& set : sets) {
    for (const auto& [name, value] : members_of(set, "counters")) {
      counters[text_of(set, name_key) + "/" + name] =
          parse_quantity(text_of(value, "value")).value_or(-1);
    }
  }
  return counters;
}

Json counters_json(const Amounts& counters, const char* name_key) {
  Json sets;
  for (const auto& [name, members] : by_set(counters)) {
    auto& set = sets.emplace_back(Json{{name_key, name}});
    for (const auto& [counter, value] : members)
      set["counters"][counter]["value"] = format_quantity(value);
  }
  return sets;
}

SliceDevice to_slice_device(const Json& json) {
  const auto& body = json.contains("basic") ? json["basic"] : json;
  SliceDevice device{.name = text_of(json, "name"),
                     .shareable = member(body, "allowMultipleAllocations") == true,
                     .consumes = to_counters(items_of(body, "consumesCounters"), "counterSet")};
  for (const auto& [name, value] : members_of(body, "attributes")) {
    device.attributes[name] = to_attribute(value);
  }
  for (const auto& [name, value] : members_of(body, "capacity")) {
    device.capacities[name] = parse_quantity(text_of(value, "value")).value_or(-1);
    if (const auto& policy = member(value, "requestPolicy"); policy.is_object())
      device.policies[name] = to_policy(policy);
  }
  for (const auto& taint : items_of(body, "taints")) {
    device.taints.push_back({text_of(taint, "key"), text_of(taint, "effect"),
                             text_of(taint, "timeAdded"), text_of(taint, "value")});
  }
  return device;
}

Json device_json(const SliceDevice& device, const std::string& version) {
  auto body = Json::object();
  for (const auto& [name, value] : device.attributes)
    body["attributes"][name] = attribute_json(value);
  for (const auto& [name, value] : device.capacities) {
    body["capacity"][name]["value"] = format_quantity(value);
  }
  for (const auto& [name, policy] : device.policies)
    body["capacity"][name]["requestPolicy"] = policy_json(policy);
  for (const auto& taint : device.taints) {
    auto& json = body["taints"].emplace_back(Json{{"key", taint.key}, {"effect", taint.effect}});
    if (!taint.time_added.empty()) json["timeAdded"] = taint.time_added;
    if (!taint.value.empty()) json["value"] = taint.value;
  }
  if (!device.consumes.empty())
    body["consumesCounters"] = counters_json(device.consumes, "counterSet");
  if (device.shareable) body["allowMultipleAllocations"] = true;
  if (version == "v1beta1") return {{"name", device.name}, {"basic", std::move(body)}};
  body["name"] = device.name;
  return body;
}

}  // namespace

Json attribute_json(const Attribute& attribute) {
  switch (attribute.type) {
    case Attribute::Type::integer:
      return {{"int", parse_int(attribute.text).value_or(0)}};
    case Attribute::Type::boolean:
      return {{"bool", attribute.text == "true"}};
    case Attribute::Type::version:
      return {{"version", attribute.text}};
    case Attribute::Type::string:
      break;
  }
  return {{"string", attribute.text}};
}

std::optional<std::map<std::string, GivenValue>> parameters_from_json(const Json& object) {
  if (!object.is_object()) return std::nullopt;
  std::map<std::string, GivenValue> parameters;
  add_parameters(object, "", parameters);
  return parameters;
}

std::string share_amount(const std::string& quantity) {
  const auto amount = parse_quantity(quantity);
  return amount ? std::to_string(*amount) : quantity;
}

Claim claim_from_json(const Json& object) {
  const auto& metadata = member(object, "metadata");
  const auto& status = member(object, "status");
  const auto& devices = member(member(status, "allocation"), "devices");
  Claim claim{{text_of(metadata, "uid"), text_of(metadata, "namespace"), text_of(metadata, "name")},
              member(status, "allocation").is_object()};
  for (const auto& result : items_of(devices, "results")) {
    claim.devices.push_back(to_allocated(result));
  }
  for (const auto& config : items_of(devices, "config")) claim.configs.push_back(to_config(config));
  for (const auto& consumer : items_of(status, "reservedFor")) {
    if (text_of(consumer, "resource") == "pods") claim.pods.push_back(text_of(consumer, "name"));
  }
  claim.requests_for_all = requests_for_all(member(member(object, "spec"), "devices"));
  // It becomes part of a path, and a tenant can set any annotation.
  auto alias = text_of(member(metadata, "annotations"), "resource.kubernetes.io/pod-claim-name");
  if (is_dns_label(alias)) claim.pod_claim_name = std::move(alias);
  return claim;
}

Slice slice_from_json(const Json& object) {
  const auto& metadata = member(object, "metadata");
  const auto& spec = member(object, "spec");
  const auto& pool = member(spec, "pool");
  Slice slice{text_of(metadata, "name"),
              text_of(metadata, "uid"),
              text_of(metadata, "resourceVersion"),
              text_of(member(metadata, "labels"), manager_label) == manager,
              {text_of(pool, "name"), int_of(pool, "generation").value_or(0),
               int_of(pool, "resourceSliceCount").value_or(0)}};
  for (const auto& device : items_of(spec, "devices")) {
    slice.devices.push_back(to_slice_device(device));
  }
  slice.counters = to_counters(items_of(spec, "sharedCounters"), "name");
  try {
    const auto states = text_of(member(metadata, "annotations"), device_states_annotation);
    if (!states.empty()) slice.states = parse_device_states(states);
  } catch (const Error&) {
    // Someone has ruined the annotation, which then differs from ours and is written again.
  }
  return slice;
}

std::string device_to_json(const SliceDevice& device) { return to_text(device_json(device, "v1")); }

std::string slice_to_json(const Slice& slice, const SliceOwner& owner, const std::string& version) {
  Json json{{"apiVersion", "resource.k8s.io/" + version}, {"kind", "ResourceSlice"}};
  auto& metadata = json["metadata"];
  metadata["name"] = slice.name;
  metadata["labels"][manager_label] = manager;
  if (!slice.states.empty())
    metadata["annotations"][device_states_annotation] = annotation_value(slice.states);
  if (!slice.uid.empty()) {
    metadata["uid"] = slice.uid;
    metadata["resourceVersion"] = slice.resource_version;
  }
  if (!owner.node_uid.empty()) {
    metadata["ownerReferences"].push_back(Json{{"apiVersion", "v1"},
                                               {"kind", "Node"},
                                               {"name", owner.node_name},
                                               {"uid", owner.node_uid},
                                               {"controller", true}});
  }
  auto& spec = json["spec"];
  spec["driver"] = owner.driver;
  spec["nodeName"] = owner.node_name;
  spec["pool"] = {{"name", slice.pool.name},
                  {"generation", slice.pool.generation},
                  {"resourceSliceCount", slice.pool.slice_count}};
  for (const auto& device : slice.devices) spec["devices"].push_back(device_json(device, version));
  if (!slice.counters.empty()) spec["sharedCounters"] = counters_json(slice.counters, "name");
  return to_text(json);
}

}  // namespace polydra::core
