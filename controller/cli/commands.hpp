// Each returns the exit status, or throws.
#pragma once

#include "controller/cli/config.hpp"

namespace polydra::controller {

int run(const Config& config);
int explain(const Config& config, const std::string& file);

}  // namespace polydra::controller
