#pragma once

#include "core/config/toml_file.hpp"
#include "core/model/settings/config.hpp"

namespace polydra::core {

struct CommandLine {
  std::optional<std::string> config_file{};
  /// By key.
  GivenValues general{};
  /// Flags that are no general key's, and so must be a backend's.
  std::vector<std::string> other{};
};

/// The file, then conf.d/*.toml beside it, then the environment, then the flags.
Config load_config(const CommandLine& command_line);

/// Checks the given values and fills in the defaults.
Config to_config(GivenConfig given);

}  // namespace polydra::core
