#include "controller/kubectl/fleet/nodes.hpp"

#include "core/base/quantity.hpp"
#include "core/kube/pod_devices.hpp"

namespace polydra::controller::kubectl::fleet {
namespace {

Counts extended_counts(const Json& status, std::string_view key) {
  Counts counts;
  for (const auto& [name, quantity] : members_of(status, key)) {
    if (is_extended_resource(name) && quantity.is_string())
      counts[name] = core::parse_quantity(quantity.get<std::string>()).value_or(0);
  }
  return counts;
}

const ClassSpec* find_built_in(std::string ClassSpec::*field, const std::string& value) {
  for (const auto& [backend, classes] : built_in_classes()) {
    const auto found = std::ranges::find(classes, value, field);
    if (found != classes.end()) return &*found;
  }
  return nullptr;
}

}  // namespace

bool is_extended_resource(const std::string& name) {
  return name.starts_with(class_resource_prefix) ||
         (name.find('/') != std::string::npos && name.find("kubernetes.io/") == std::string::npos);
}

const ClassSpec* built_in_class(const std::string& name) {
  return find_built_in(&ClassSpec::name, name);
}

const ClassSpec* built_in_class_for(const std::string& resource) {
  return find_built_in(&ClassSpec::extended_resource, resource);
}

std::string built_in_driver_of(const std::string& resource) {
  // These vendors have resources for NICs too, so a name's domain does not tell.
  if (resource.starts_with("nvidia.com/mig-") || resource == "nvidia.com/gpu.shared")
    return built_in_classes().at("nvidia").front().driver;
  if (resource.starts_with("amd.com/") && resource.find("px_nps") != std::string::npos)
    return built_in_classes().at("amd").front().driver;
  // Other partitions have names such as furiosa.ai/rngd-2core.12gb.
  const auto* whole =
      built_in_class_for(resource.substr(0, resource.find('-', resource.find('/'))));
  return whole != nullptr ? whole->driver : "";
}

FleetNode FleetNode::parse(const Json& object) {
  const auto& status = member(object, "status");
  FleetNode node{Node::parse(object).value_or(Node{}),
                 {},
                 extended_counts(status, "capacity"),
                 extended_counts(status, "allocatable")};
  for (const auto& taint : items_of(member(object, "spec"), "taints"))
    node.taints.push_back(parse_device_taint(taint));
  return node;
}

Counts limits_of(const Json& pod) {
  using Role = core::ContainerDevices::Role;
  Counts lasting;
  Counts sidecars;
  Counts most;
  for (const auto& container : core::read_pod_devices(pod).containers) {
    for (const auto& [name, amount] : container.amounts) {
      const auto count = amount.value_or(0);
      if (count <= 0 || !is_extended_resource(name)) continue;
      if (container.role == Role::sidecar) sidecars[name] += count;
      if (container.role != Role::init) lasting[name] += count;
      most[name] = std::max(most[name],
                            container.role == Role::init ? sidecars[name] + count : lasting[name]);
    }
  }
  return most;
}

}  // namespace polydra::controller::kubectl::fleet
