#pragma once

#include "controller/maintenance/pools.hpp"

namespace polydra::controller::maintenance {

/// The Node condition AcceleratorsUnhealthy, without its times.
struct AcceleratorCondition {
  std::string status;
  std::string reason;
  std::string message;
  bool operator==(const AcceleratorCondition&) const = default;
};

/// Returns nothing for a node that should have no such condition.
std::optional<AcceleratorCondition> condition_for(const Pools& pools);

}  // namespace polydra::controller::maintenance
