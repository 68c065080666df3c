#pragma once

#include "core/model/settings/config.hpp"

namespace polydra::core {

/// The directories that are most likely mistyped, each with why. Touches nothing.
std::vector<std::string> path_problems(const Config& config);

}  // namespace polydra::core
