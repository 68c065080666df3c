// Each returns the exit status, or throws.
#pragma once

#include "controller/cli/config.hpp"

namespace polydra::controller {

int run(const Config& config);

}  // namespace polydra::controller
