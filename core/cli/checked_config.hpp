#pragma once

#include "core/model/settings/config.hpp"

namespace polydra::core {

struct CheckedSetting {
  /// Empty for a general key.
  std::string backend;
  std::string name;
  /// Nothing for a backend's setting that has neither a value nor a default.
  std::optional<GivenValue> value{};
  std::string help{};
};

struct CheckError {
  std::string message;
  /// The message without the file, flag or library that it begins with.
  std::string cause;
  /// Empty unless this backend cannot start.
  std::string backend{};
};

/// What `config check` has found.
struct CheckedConfig {
  std::vector<CheckedSetting> settings{};
  std::vector<CheckError> errors{};
  std::vector<std::string> warnings{};
};

}  // namespace polydra::core
