#pragma once

#include "controller/node_pools/cloud/provider.hpp"
#include "controller/runtime/metrics.hpp"

namespace polydra::controller::pools {

/// GKE's REST API, v1beta1. `before_write` may throw, to keep a change from being sent.
std::unique_ptr<Provider> make_gke(const NodePoolSettings& settings, Metrics& metrics,
                                   std::function<void()> before_write);

}  // namespace polydra::controller::pools
