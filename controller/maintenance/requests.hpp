// The sender's half of core/kube/maintenance.hpp.
#pragma once

#include "controller/runtime/api.hpp"
#include "core/kube/maintenance.hpp"

namespace polydra::controller::maintenance {

using core::MaintenanceAction;
using core::MaintenanceAnswer;
using core::MaintenanceOutcome;
using core::MaintenanceRequest;

inline constexpr auto annotated_node =
    resources::nodes.with("metadata{annotations}", Resource::no_limit);

std::string new_request_id();

/// Reads from the server. Returns nothing if the agent has not answered yet.
std::optional<MaintenanceAnswer> find_answer(Api& api, const std::string& request_id);

}  // namespace polydra::controller::maintenance
