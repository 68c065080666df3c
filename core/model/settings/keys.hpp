// The general keys: the one table behind the file, the environment, the flags and --help.
#pragma once

#include <functional>

#include "core/model/settings/config.hpp"

namespace polydra::core {

struct Key {
  /// Dotted, as in the file. The flag and the variable follow from it.
  std::string name;
  std::string default_value;
  std::string help;
  std::function<void(Config&, const GivenValue&, const std::string& name)> apply;
  /// Another flag for the key, as drivers built on the Kubernetes example have it.
  std::string alias{};
};

/// In the order in which they are applied: a default may depend on an earlier key.
const std::vector<Key>& general_keys();
std::vector<std::string> general_key_names();

}  // namespace polydra::core
