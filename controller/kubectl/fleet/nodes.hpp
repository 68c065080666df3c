// Nodes, and the extended resources that device plugins put on them and that pods take.
#pragma once

#include "controller/configs/catalog.hpp"
#include "controller/objects/dra.hpp"
#include "controller/objects/node.hpp"

namespace polydra::controller::kubectl::fleet {

/// By the name of an extended resource.
using Counts = std::map<std::string, std::int64_t>;

/// With a class's name after it, it is an extended resource that every class has.
inline constexpr std::string_view class_resource_prefix = "deviceclass.resource.kubernetes.io/";

bool is_extended_resource(const std::string& name);

struct FleetNode : Node {
  /// They have the same fields as a device's.
  std::vector<DeviceTaint> taints{};
  Counts capacity{};
  Counts allocatable{};

  static FleetNode parse(const Json& object);
};

/// By name.
using Nodes = std::map<std::string, FleetNode>;

/// What a pod takes of each extended resource. Init containers reuse the devices of later ones.
Counts limits_of(const Json& pod);

/// A pod that has a node and an extended resource.
struct LimitUser {
  ObjectName pod;
  Counts limits{};
};

/// By node.
using LimitUsers = std::map<std::string, std::vector<LimitUser>>;

}  // namespace polydra::controller::kubectl::fleet
