// Loads the agent's general settings, which are all but those of backends.
#pragma once

#include "core/config/settings.hpp"
#include "core/config/toml_file.hpp"
#include "core/model/settings/config.hpp"

namespace polydra::core {

/// Each setting stores its value in `config`.
Settings settings_of(Config& config);

/// The same table, for its names, defaults and help. It is not to be applied.
const Settings& general_keys();

/// Reads the file, conf.d/*.toml beside it, the environment and the flags. A later source wins.
Config load_config(const CommandLine& command_line);

}  // namespace polydra::core
