// Each returns the exit status, or throws.
#pragma once

#include "core/config/load.hpp"

namespace polydra::core {

int serve(const CommandLine& line);
int check_config(const Config& config);

/// `name` may be "DRIVER/NAME", and must be if several drivers have such a device.
int forget_device(const Config& config, const std::string& name);
int forget_claim(const Config& config, const std::string& uid, bool skip_cleanup);

}  // namespace polydra::core
