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

}  // namespace

bool is_extended_resource(const std::string& name) {
  return name.starts_with(class_resource_prefix) ||
         (name.find('/') != std::string::npos && name.find("kubernetes.io/") == std::string::npos);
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
