#pragma once

#include "core/config/settings.hpp"
#include "core/config/toml_file.hpp"
#include "core/model/settings/config.hpp"

namespace polydra::core {

/// Reads the file, conf.d/*.toml beside it, the environment and the flags. A later source wins.
Config load_config(const CommandLine& command_line);

}  // namespace polydra::core
