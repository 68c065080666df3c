#include "core/model/settings/backend_settings.hpp"

#include <algorithm>

#include "core/base/names.hpp"
#include "core/base/text.hpp"
#include "core/model/settings/load.hpp"

namespace polydra::core {
namespace {

const GivenValues& file_values(const Config& config, const std::string& backend) {
  static const GivenValues none;
  const auto section = config.backends.find(backend);
  return section == config.backends.end() ? none : section->second.values;
}

std::optional<GivenValue> given_value(const Config& config, const std::string& backend,
                                      const Option& option) {
  const auto name = backend + "." + option.name;
  if (const auto flag = config.backend_flags.find(flag_for(name));
      flag != config.backend_flags.end()) {
    const bool bare = flag->second.shape == GivenValue::Shape::other;
    if (bare && option.type == OptionType::boolean) {
      return GivenValue{.text = "true", .origin = flag->second.origin};
    }
    if (bare || !flag->second.text.empty()) return flag->second;
  }
  if (auto variable = from_variable(variable_for(name))) return variable;
  const auto& values = file_values(config, backend);
  if (const auto found = values.find(option.name); found != values.end()) return found->second;
  if (!option.default_value) return std::nullopt;
  return GivenValue{.text = *option.default_value, .origin = "default"};
}

std::optional<GivenValue> resolve(const Config& config, const std::string& backend,
                                  const Option& option) {
  const auto value = given_value(config, backend, option);
  if (!value) return std::nullopt;
  try {
    const auto name = fmt::format("backends.{}.{}", backend, option.name);
    return GivenValue{.text = checked_value(*value, option.type, name), .origin = value->origin};
  } catch (const SourcedError& error) {
    throw ConfigError(GivenAt{error.origin()}, "{}", error.cause());
  }
}

std::string flag_prefix(const std::string& backend) { return flag_for(backend) + "-"; }

// With both a.so and a-b.so installed, --a-b-x belongs to a-b.
bool is_another_backends(const Config& config, const std::string& backend,
                         const std::string& flag) {
  const auto installed = installed_backends(config.backend_dir);
  return std::ranges::any_of(installed, [&](const auto& other) {
    return other != backend && flag.starts_with(flag_prefix(other));
  });
}

void refuse_unknown(const Config& config, const std::string& backend,
                    const std::vector<Option>& options) {
  for (const auto& [key, value] : file_values(config, backend)) {
    if (find_option(options, key) != nullptr) continue;
    const bool misplaced = std::ranges::count(general_keys(), key, &Setting::name) > 0;
    throw ConfigError(
        GivenAt{value.origin}, "unknown key {} in [backends.{}]; {}", quote(key), backend,
        misplaced ? "it belongs at the top of the file, before any section"
                  : "the nearest valid key is " + quote(nearest(key, names_of(options))));
  }
  std::vector<std::string> flags;
  flags.reserve(options.size());
  for (const auto& option : options) flags.push_back(flag_for(backend + "." + option.name));
  for (const auto& given : config.backend_flags) {
    const auto& flag = given.first;
    if (flag.starts_with(flag_prefix(backend)) && std::ranges::count(flags, flag) == 0 &&
        !is_another_backends(config, backend, flag)) {
      throw ConfigError("unknown flag --{}; the nearest valid flag is --{}", flag,
                        nearest(flag, flags));
    }
  }
}

// Each share may become a replica in a ResourceSlice.
constexpr std::int64_t most_shares = 256;

std::int64_t shares_in(const GivenValues& effective, const std::string& backend,
                       const Description& description) {
  const auto given = effective.find("shares");
  if (given == effective.end()) return 0;
  const auto shares = *parse_int(given->second.text);
  if (shares < 1 || shares > most_shares) {
    throw ConfigError(GivenAt{given->second.origin},
                      "backends.{}.shares must be from 1 to {}, not {}", backend, most_shares,
                      shares);
  }
  if (shares > 1 && description.exclusive) {
    throw ConfigError(GivenAt{given->second.origin},
                      "backends.{0}.shares is {1}, but the devices of {0} cannot be shared; remove "
                      "the setting",
                      backend, shares);
  }
  return shares;
}

}  // namespace

const std::vector<Option>& common_settings() {
  static const std::vector<Option> options{
      {"enabled", OptionType::boolean, "true", "Whether to load the backend"},
      {"driver_name", OptionType::string, {}, "The DRA driver name, if not the backend's own"},
      {"exclude", OptionType::list, "", "Devices not to offer, by name, id or PCI address"}};
  return options;
}

bool is_enabled(const Config& config, const std::string& backend) {
  return resolve(config, backend, *find_option(common_settings(), "enabled"))->text == "true";
}

BackendSettings settings_for(const Config& config, const std::string& backend,
                             const Description& description) {
  auto options = common_settings();
  options.insert(options.end(), description.settings.begin(), description.settings.end());
  const bool has_own_shares = find_option(options, "shares") != nullptr;
  if (!has_own_shares) options.push_back({"shares", OptionType::integer});
  refuse_unknown(config, backend, options);

  BackendSettings settings;
  for (const auto& option : options) {
    const auto value = resolve(config, backend, option);
    if (!value) continue;
    settings.effective[option.name] = *value;
    if (option.name == "shares" || find_option(description.settings, option.name) != nullptr) {
      settings.values[option.name] = value->text;
    }
  }
  const GivenValue own_name{.text = description.driver_name, .origin = "default"};
  const auto& driver = settings.effective.try_emplace("driver_name", own_name).first->second;
  settings.driver_name = lower_case(driver.text);
  if (!is_driver_name(settings.driver_name)) {
    throw ConfigError(GivenAt{driver.origin},
                      "backends.{}.driver_name must be a DNS name of up to 63 bytes, not {}",
                      backend, quote(driver.text));
  }
  for (auto& item : split(settings.effective.at("exclude").text, ',')) {
    if (!item.empty()) settings.exclude.insert(std::move(item));
  }
  if (!has_own_shares) settings.shares = shares_in(settings.effective, backend, description);
  return settings;
}

std::vector<std::string> check_backend_names(const Config& config,
                                             const std::vector<std::string>& installed) {
  for (const auto& given : config.backend_flags) {
    const auto& flag = given.first;
    if (std::ranges::any_of(installed, [&](const auto& backend) {
          return flag.starts_with(flag_prefix(backend));
        })) {
      continue;
    }
    std::vector<std::string> flags{"config"};
    for (const auto& key : general_keys()) {
      flags.push_back(flag_for(key.name));
      if (!key.alias.empty()) flags.push_back(key.alias);
    }
    throw ConfigError(
        "unknown flag --{}, which no backend in {} owns; the nearest general flag is --{}", flag,
        config.backend_dir.native(), nearest(flag, flags));
  }
  std::vector<std::string> warnings;
  for (const auto& [name, section] : config.backends) {
    if (std::ranges::count(installed, name) > 0) continue;
    warnings.push_back(fmt::format(
        "{}: [backends.{}] has no effect until {}.so is in {}{}", section.origin, name, name,
        config.backend_dir.native(),
        installed.empty() ? "" : "; the nearest installed backend is " + nearest(name, installed)));
  }
  return warnings;
}

}  // namespace polydra::core
