#pragma once

#include "controller/configs/settings.hpp"
#include "controller/runtime/context.hpp"

namespace polydra::controller {

/// The job that installs the drivers and firmware that AcceleratorConfigs declare. It runs until
/// the result is destroyed.
std::shared_ptr<void> start_rollouts(const ConfigSettings& settings, const Context& context);

}  // namespace polydra::controller
