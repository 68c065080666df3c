#pragma once

#include "controller/node_pools/cloud/provider.hpp"

namespace polydra::controller::pools {

/// Logs what it is asked for, and keeps its pools in memory. It contacts nothing.
std::unique_ptr<Provider> make_dry_run(const NodePoolSettings& settings);

}  // namespace polydra::controller::pools
