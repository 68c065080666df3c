#include "core/model/settings/load.hpp"

#include <array>

#include "core/base/error.hpp"
#include "core/base/process.hpp"
#include "core/model/settings/keys.hpp"

namespace polydra::core {
namespace {

constexpr const char* default_config_file = "/etc/polydra/config.toml";

void read_variable(const std::string& variable, const std::string& key, GivenValues& into) {
  if (auto text = environment_variable(variable)) {
    into[key] = {.text = std::move(*text), .origin = "the variable " + variable};
  }
}

// These are set for other programs too, so they rank below the file.
GivenValues ambient_defaults() {
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  GivenValues values{{"node_name", {.text = host.data(), .origin = "the host name"}}};
  read_variable("NODE_NAME", "node_name", values);
  read_variable("KUBECONFIG", "kubernetes.kubeconfig", values);
  return values;
}

void read_files(const std::optional<std::string>& named, GivenConfig& into) {
  const fs::path file = named.value_or(default_config_file);
  const auto content =
      named ? read_required_file(file, max_config_size) : read_file(file, max_config_size);
  if (content) read_toml(*content, file, general_key_names(), into);
  const auto drop_ins = file.parent_path() / "conf.d";
  for (const auto& name : list_directory(drop_ins)) {
    if (name.starts_with('.') || !name.ends_with(".toml")) continue;
    read_toml(read_required_file(drop_ins / name, max_config_size), drop_ins / name,
              general_key_names(), into);
  }
}

void read_environment(GivenValues& into) {
  for (const auto& key : general_keys()) {
    if (!key.alias.empty() && key.alias != "kubeconfig") {
      read_variable(variable_for(key.alias), key.name, into);
    }
    read_variable("POLYDRA_" + variable_for(key.name), key.name, into);
  }
}

GivenValues parse_backend_flags(const std::vector<std::string>& words) {
  GivenValues flags;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const auto& word = words[i];
    if (!word.starts_with("--")) throw Error("unexpected argument {}; see --help", word);
    const auto equals = word.find('=');
    const auto flag = word.substr(0, equals);
    GivenValue value{GivenValue::Shape::other, "left without a value", {}, "the flag " + flag};
    if (equals != std::string::npos) {
      value = {.text = word.substr(equals + 1), .origin = value.origin};
    } else if (i + 1 < words.size() && !words[i + 1].starts_with("--")) {
      value = {.text = words[++i], .origin = value.origin};
    }
    flags[flag.substr(2)] = value;
  }
  return flags;
}

}  // namespace

Config to_config(GivenConfig given) {
  Config config{.backends = std::move(given.backends), .effective = std::move(given.general)};
  for (const auto& key : general_keys()) {
    const GivenValue fallback{.text = key.default_value, .origin = "default"};
    key.apply(config, config.effective.try_emplace(key.name, fallback).first->second, key.name);
  }
  return config;
}

Config load_config(const CommandLine& command_line) {
  GivenConfig given{.general = ambient_defaults()};
  read_files(command_line.config_file, given);
  read_environment(given.general);
  for (const auto& [key, value] : command_line.general) given.general[key] = value;
  auto config = to_config(std::move(given));
  config.backend_flags = parse_backend_flags(command_line.other);
  return config;
}

}  // namespace polydra::core
