// The controller's jobs around unhealthy devices. Each runs until its handle is destroyed.
#pragma once

#include "controller/maintenance/settings.hpp"
#include "controller/runtime/context.hpp"

namespace polydra::controller::maintenance {

/// Cordons, drains, resets, checks and returns chips that turn unhealthy.
std::shared_ptr<void> start_repairs(const RepairSettings& settings, const Context& context);

/// Keeps the condition AcceleratorsUnhealthy on the nodes that have Polydra's slices.
std::shared_ptr<void> start_node_conditions(const Context& context);

}  // namespace polydra::controller::maintenance
