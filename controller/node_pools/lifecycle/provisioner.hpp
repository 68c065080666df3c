#pragma once

#include "controller/node_pools/settings.hpp"
#include "controller/runtime/context.hpp"

namespace polydra::controller {

/// The job node_pools. It runs until the result goes.
std::shared_ptr<void> start_node_pools(const NodePoolSettings& settings, const Context& context);

}  // namespace polydra::controller
