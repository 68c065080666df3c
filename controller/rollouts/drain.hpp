#pragma once

#include "controller/configs/rollout_spec.hpp"
#include "controller/runtime/context.hpp"

namespace polydra::controller {

/// Evicts those of the node's pods that hold the backend's devices, as far as disruption budgets
/// allow. Returns what still holds any, in words; nothing once all are released. Unless
/// the cluster `refuses_new_claims`, a pod that the cordon would not keep away is not evicted.
std::vector<std::string> evict_holders(const Context& context, const RolloutSpec& spec,
                                       const std::string& node_name, const std::string& purpose,
                                       bool refuses_new_claims);

}  // namespace polydra::controller
