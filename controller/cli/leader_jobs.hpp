#pragma once

#include "controller/cli/config.hpp"
#include "controller/runtime/context.hpp"

namespace polydra::controller {

/// Starts those of the jobs that are switched on and that only the leader does. Each runs until its
/// handle goes.
std::vector<std::shared_ptr<void>> start_leader_jobs(const Config& config, const Context& context);

}  // namespace polydra::controller
