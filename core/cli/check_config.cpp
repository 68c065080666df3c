// `polydra config check`: validates the configuration and prints the effective settings.
#include "core/backend/supervisor/backend_files.hpp"
#include "core/base/terminal.hpp"
#include "core/base/text.hpp"
#include "core/cli/commands.hpp"
#include "core/cli/inspection/inspected_backend.hpp"
#include "core/cli/output.hpp"
#include "core/devices/inventory/sharing.hpp"
#include "core/devices/inventory/validation.hpp"
#include "core/kube/kubeconfig.hpp"
#include "core/model/settings/config.hpp"
#include "core/model/settings/load.hpp"
#include "core/status/status_server.hpp"

namespace polydra::core {
namespace {

struct CheckedSetting {
  /// Empty for a general key.
  std::string backend;
  std::string name;
  /// Unset for a backend's setting that has neither a value nor a default.
  std::optional<GivenValue> value{};
  std::string help{};
};

struct CheckError {
  std::string message;
  /// The message without the file, flag or library that it begins with.
  std::string cause;
  /// The backend that cannot start; empty for other errors.
  std::string backend{};
};

struct CheckedConfig {
  std::vector<CheckedSetting> settings{};
  std::vector<CheckError> errors{};
  std::vector<std::string> warnings{};
};

void check_backend_settings(const Config& config, const std::string& name, CheckedConfig& checked) {
  if (!is_enabled(config, name)) {
    checked.settings.push_back({name, "enabled", GivenValue{.text = "false"}});
    return;
  }
  const InspectedBackend backend(backend_file(config.backend_dir, name), config.timeouts);
  const auto& description = backend->describe();
  const auto settings = settings_for(config, name, description);
  // Only the backend can tell whether the values are valid together.
  backend->open(config, settings, Backend::Access::read_only);
  if (settings.shares > 1) {
    const auto scan = validated(backend->scan({TextMap()}).scan, config.host_root, settings.shares);
    if (const auto useless = shares_without_effect(scan, settings.shares))
      throw ConfigError(GivenAt{settings.effective.at("shares").origin}, "backends.{}.{}", name,
                        *useless);
  }
  for (const auto& [key, value] : settings.effective)
    checked.settings.push_back({name, key, value});
  for (const auto& option : description.settings) {
    if (settings.effective.contains(option.name)) continue;
    checked.settings.push_back({name, option.name, std::nullopt, option.help});
  }
}

CheckedConfig check(const Config& config) {
  const auto installed = installed_backends(config.backend_dir);
  CheckedConfig checked{.warnings = check_backend_names(config, installed)};
  for (auto& problem : path_problems(config)) checked.warnings.push_back(std::move(problem));
  if (!config.kubernetes.kubeconfigs.empty()) find_cluster_access(config.kubernetes.kubeconfigs);
  check_metrics_security(config);
  for (const auto& key : general_keys()) {
    checked.settings.push_back({"", key.name, config.effective.at(key.name)});
  }
  for (const auto& name : installed) {
    try {
      check_backend_settings(config, name, checked);
    } catch (const ConfigError&) {
      throw;
    } catch (const Error& error) {
      const auto file = backend_file(config.backend_dir, name);
      checked.errors.push_back(
          {fmt::format("{} cannot start: {}", file.native(), error.what()), error.what(), name});
    }
  }
  return checked;
}

/// Quotes the text, and escapes every character that is not printable.
std::string toml_string(const std::string& text) {
  std::string quoted = "\"";
  for (std::string_view rest = text; !rest.empty();) {
    const auto [length, code] = first_character(rest);
    const auto bytes = rest.substr(0, length);
    rest.remove_prefix(length);
    const bool is_hidden = printable(bytes) != bytes;
    if (is_hidden && code.value_or(0) > 0xffff) {
      // JSON's escape would be a surrogate pair, which TOML refuses.
      quoted += fmt::format("\\U{:08X}", code.value_or(0));
    } else {
      const auto one = Json(bytes).dump(-1, ' ', is_hidden, Json::error_handler_t::replace);
      quoted.append(one, 1, one.size() - 2);
    }
  }
  return quoted + '"';
}

std::string toml_value(const std::string& text) {
  const bool bare =
      text == "true" || text == "false" || std::to_string(parse_int(text).value_or(0)) == text;
  return bare ? text : toml_string(text);
}

/// The result is itself a valid configuration file.
std::string as_toml(const std::vector<CheckedSetting>& settings) {
  std::string text;
  std::string section;
  for (const auto& [backend, name, value, help] : settings) {
    if (std::exchange(section, backend) != backend) {
      text += fmt::format("\n[backends.{}]\n", printable(backend));
    }
    auto line = value ? fmt::format("{} = {}", name, toml_value(value->text)) : "";
    // Written in a file, this one is more than its default: it lets the backend displace a rival.
    if (value && name == "enabled" && value->origin == "default") line.insert(0, "# ");
    if (!value) {
      text += painted(fmt::format("# {} is not set: {}", name, help), Colour::faint) + '\n';
    } else if (value->origin.empty()) {
      text += line + '\n';
    } else {
      text += fmt::format("{:<58} {}\n", line, painted("# " + value->origin, Colour::faint));
    }
  }
  return text;
}

Json config_json(const CheckedConfig& checked) {
  auto settings = Json::object();
  for (const auto& [backend, name, value, help] : checked.settings) {
    settings[backend.empty() ? name : "backends." + backend + "." + name] = {
        {"value", value ? Json(value->text) : Json()}, {"origin", value ? value->origin : ""}};
  }
  auto errors = Json::array();
  auto causes = Json::array();
  for (const auto& error : checked.errors) {
    errors.push_back(error.message);
    causes.push_back({{"backend", error.backend}, {"cause", error.cause}});
  }
  return {{"ok", checked.errors.empty()},
          {"errors", errors},
          {"causes", causes},
          {"warnings", checked.warnings},
          {"settings", settings}};
}

CheckedConfig load_and_check(const CommandLine& line) {
  CheckedConfig checked;
  try {
    checked = check(load_for_command(line));
  } catch (const SourcedError& error) {
    checked.errors.push_back({error.what(), std::string(error.cause())});
  } catch (const Error& error) {
    checked.errors.push_back({error.what(), error.what()});
  }
  return checked;
}

}  // namespace

Json checked_config_json(const CommandLine& line) { return config_json(load_and_check(line)); }

int check_config(const CommandLine& line, Output output) {
  const auto checked = load_and_check(line);
  if (output == Output::json) {
    show(json_text(config_json(checked)));
  } else {
    show(as_toml(checked.settings));
    for (const auto& warning : checked.warnings) print_note("warning: " + warning);
    for (const auto& error : checked.errors) print_note(error.message);
  }
  return checked.errors.empty() ? 0 : 1;
}

}  // namespace polydra::core
