// Gives the settings to CLI11, whose header is slow to compile. Only a program's main includes
// this.
#pragma once

#include <CLI/CLI.hpp>

#include "core/config/settings.hpp"

namespace polydra::core {

/// Adds --config and a flag for each setting, which parsing then stores in `line`.
inline void add_setting_flags(CLI::App& command, const Settings& settings, CommandLine& line,
                              const std::string& config_help, const std::string& help_group) {
  const auto take_file = [&line](const std::string& file) { line.config_file = file; };
  command.add_option_function<std::string>("--config", take_file, config_help)->type_name("FILE");
  for (const auto& setting : settings) {
    const auto flag = "--" + flag_for(setting.name);
    const auto take = [&line, flag, name = setting.name](const std::string& text) {
      line.general[name] = {.text = text, .origin = "the flag " + flag};
    };
    const auto flags = setting.alias.empty() ? flag : flag + ",--" + setting.alias;
    command.add_option_function<std::string>(flags, take, setting.help)
        ->default_str(setting.default_value)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast)
        ->group(help_group);
  }
}

/// The arguments in the order in which CLI11 takes them. CLI11 would give "--flag=" the next word
/// for its value, so that becomes the flag and "".
inline std::vector<std::string> reversed_words(int argc, char** argv) {
  std::vector<std::string> words;
  for (int i = argc - 1; i > 0; --i) {
    const std::string word = argv[i];
    const bool empty_value = word.starts_with("--") && word.find('=') == word.size() - 1;
    if (empty_value) words.emplace_back();
    words.push_back(word.substr(0, word.size() - (empty_value ? 1 : 0)));
  }
  return words;
}

}  // namespace polydra::core
