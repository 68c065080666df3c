#pragma once

#include "core/config/config.hpp"

namespace polydra::core {

struct CheckedSetting {
  /// Empty for a general key.
  std::string backend;
  std::string name;
  /// Nothing for a backend's setting that has neither a value nor a default.
  std::optional<GivenValue> value{};
  std::string help{};
};

/// What `config check` has found.
struct CheckedConfig {
  std::vector<CheckedSetting> settings{};
  std::vector<std::string> errors{};
  std::vector<std::string> warnings{};
};

}  // namespace polydra::core
