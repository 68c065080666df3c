// The settings of both programs. One table of them gives a program's file keys, environment
// variables, flags and --help.
#pragma once

#include <functional>

#include "core/config/values.hpp"

namespace polydra::core {

struct Setting {
  /// Checks the value, with the functions of values.hpp, and stores it.
  using Apply = std::function<void(const GivenValue&, const std::string& name)>;

  /// Dotted, as in the file. The flag and the variable follow from it.
  std::string name;
  std::string default_value;
  std::string help;
  Apply apply;
  /// A second flag for the setting.
  std::string alias{};
  /// A variable that other programs read too, such as KUBECONFIG. It ranks below the file.
  std::string ambient_variable{};
  /// A second variable for the setting. It ranks above the file.
  std::string alias_variable{};
};

using Settings = std::vector<Setting>;

struct CommandLine {
  std::optional<std::string> config_file{};
  /// The flags that were given for settings, by the setting's name.
  GivenValues general{};
  /// The remaining words, which must be flags of backends.
  std::vector<std::string> other{};
};

/// Stores what `parse` makes of the value. `limits` are the further arguments of `parse`.
template <class Target, class Parse, class... Limits>
Setting::Apply stored_in(Target& target, Parse parse, Limits... limits) {
  return [&target, parse, limits...](const GivenValue& value, const std::string& name) {
    target = parse(value, name, limits...);
  };
}

/// The choices are in the order of the enum's values.
template <class Enum>
Setting::Apply choice_in(Enum& target, std::vector<std::string> choices) {
  return [&target, choices = std::move(choices)](const GivenValue& value, const std::string& name) {
    target = static_cast<Enum>(as_choice(value, name, choices));
  };
}

Setting bool_setting(std::string name, bool by_default, std::string help, bool& target);

// These settings are the same in both programs.
Settings log_settings(log::Level& level, log::Format& format, std::string format_alias = "");
Setting kubeconfig_setting(std::vector<fs::path>& kubeconfigs);
Settings metrics_security_settings(MetricsSecurity& security);

Settings concatenated(std::initializer_list<Settings> groups);
std::vector<std::string> names_of(const Settings& settings);

/// Returns nothing if the variable is unset or empty.
std::optional<GivenValue> from_variable(const std::string& variable);

/// Applies the settings in order, so a default may depend on an earlier setting. A flag wins over
/// the variable with the prefix, and that over the files. Returns the values that were applied.
GivenValues apply_settings(const Settings& settings, const std::string& variable_prefix,
                           const GivenValues& files, const GivenValues& flags);

}  // namespace polydra::core
