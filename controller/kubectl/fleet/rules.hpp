// DeviceClasses, and the DeviceTaintRules that may refer to them.
#pragma once

#include "controller/eviction/taints.hpp"
#include "controller/kubectl/fleet/pools.hpp"

namespace polydra::controller::kubectl::fleet {

// NOLINTNEXTLINE(bugprone-exception-escape): it takes a null Json for one that may throw.
struct DeviceClass {
  Json spec;
  std::vector<cel::Selector> selectors{};
  std::time_t created = 0;

  static DeviceClass parse(const Json& object);
};

/// By name.
using Classes = std::map<std::string, DeviceClass>;
using Rules = std::vector<eviction::TaintRule>;

/// Adds the rules' taints to the offers. Returns a note on each rule that cannot be evaluated.
/// `classes` is nothing if they may not be listed.
std::vector<std::string> apply_rules(const Rules& rules, const std::optional<Classes>& classes,
                                     std::vector<Pool>& pools);

}  // namespace polydra::controller::kubectl::fleet
