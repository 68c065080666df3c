#pragma once

#include <functional>

#include "controller/objects/basics.hpp"
#include "core/config/values.hpp"

namespace polydra::controller {

/// A key of the controller's file. Its flag, its variable and its line in --help follow from it.
struct Setting {
  /// Dotted, as in the file.
  std::string name;
  std::string default_value;
  std::string help;
  /// Checks the value, with the functions of core/config/values.hpp, and stores it.
  std::function<void(const core::GivenValue&, const std::string& name)> apply;
  /// Another flag for it.
  std::string alias{};
  /// A variable that other programs read too. It ranks below the file.
  std::string ambient_variable{};
};

using Settings = std::vector<Setting>;

inline Setting bool_setting(std::string name, bool by_default, std::string help, bool& target) {
  return {std::move(name), by_default ? "true" : "false", std::move(help),
          [&target](const auto& value, const auto& key) { target = core::as_bool(value, key); }};
}

inline Setting text_setting(std::string name, std::string by_default, std::string help,
                            std::string& target) {
  return {std::move(name), std::move(by_default), std::move(help),
          [&target](const auto& value, const auto& key) { target = core::as_text(value, key); }};
}

}  // namespace polydra::controller
