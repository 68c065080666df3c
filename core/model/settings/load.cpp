#include "core/model/settings/load.hpp"

#include <array>

#include "core/base/error.hpp"
#include "core/base/process.hpp"
#include "core/model/settings/keys.hpp"

namespace polydra::core {
namespace {

constexpr const char* default_config_file = "/etc/polydra/config.toml";

GivenConfig read_config_files(const std::optional<std::string>& named) {
  const fs::path file = named.value_or(default_config_file);
  const auto keys = names_of(general_keys());
  GivenConfig given;
  const auto content =
      named ? read_required_file(file, max_config_size) : read_file(file, max_config_size);
  if (content) read_toml(*content, file, keys, given);
  const auto drop_ins = file.parent_path() / "conf.d";
  for (const auto& name : list_directory(drop_ins)) {
    if (name.starts_with('.') || !name.ends_with(".toml")) continue;
    read_toml(read_required_file(drop_ins / name, max_config_size), drop_ins / name, keys, given);
  }
  return given;
}

GivenValue given_host_name() {
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  return {.text = host.data(), .origin = "the host name"};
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

Config load_config(const CommandLine& command_line) {
  auto files = read_config_files(command_line.config_file);
  if (!environment_variable("NODE_NAME")) files.general.try_emplace("node_name", given_host_name());
  Config config{.backends = std::move(files.backends)};
  config.effective =
      apply_settings(settings_of(config), "POLYDRA_", files.general, command_line.general);
  config.backend_flags = parse_backend_flags(command_line.other);
  return config;
}

}  // namespace polydra::core
