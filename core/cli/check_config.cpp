#include "core/cli/commands.hpp"
#include "core/config/backend_settings.hpp"
#include "core/config/keys.hpp"
#include "core/kube/kubeconfig.hpp"
#include "core/supervisor/backend.hpp"
#include "core/supervisor/backend_files.hpp"
#include "core/util/json.hpp"
#include "core/util/text.hpp"

namespace polydra::core {
namespace {

// JSON's escapes are TOML's too, so the output can be used as a config file.
std::string assignment(const std::string& key, const GivenValue& value) {
  const bool bare = value.text == "true" || value.text == "false" ||
                    std::to_string(parse_int(value.text).value_or(0)) == value.text;
  return fmt::format("{:<58} # {}\n",
                     fmt::format("{} = {}", key, bare ? value.text : to_text(value.text)),
                     printable(value.origin));
}

std::string backend_section(const Config& config, const std::string& name) {
  auto text = fmt::format("\n[backends.{}]\n", name);
  if (!is_enabled(config, name)) return text + "enabled = false\n";
  const auto file = backend_file(config.backend_dir, name);
  require_trustworthy(file);
  Backend backend(file, config.timeouts, [] {});
  const auto& description = backend.describe();
  const auto settings = settings_for(config, name, description);
  backend.open(config, settings, Backend::Access::read_only);  // It knows what values make sense.
  for (const auto& [key, value] : settings.effective) text += assignment(key, value);
  for (const auto& option : description.settings) {
    if (!settings.effective.contains(option.name)) {
      text += fmt::format("# {} is not set: {}\n", option.name, option.help);
    }
  }
  return text;
}

}  // namespace

int check_config(const Config& config) {
  const auto installed = installed_backends(config.backend_dir);
  for (const auto& warning : check_backend_names(config, installed)) {
    fmt::print(stderr, "polydra: warning: {}\n", printable(warning));
  }
  if (!config.kubernetes.kubeconfigs.empty()) find_cluster_access(config.kubernetes.kubeconfigs);

  std::string text;
  for (const auto& key : general_keys())
    text += assignment(key.name, config.effective.at(key.name));
  int status = 0;
  for (const auto& name : installed) {
    try {
      text += backend_section(config, name);
    } catch (const ConfigError&) {
      throw;
    } catch (const Error& error) {
      fmt::print(stderr, "polydra: {} cannot start: {}\n",
                 printable(backend_file(config.backend_dir, name).native()),
                 printable(error.what()));
      status = 1;
    }
  }
  fmt::print("{}", text);
  return status;
}

}  // namespace polydra::core
