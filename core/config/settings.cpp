#include "core/config/settings.hpp"

#include "core/base/process.hpp"

namespace polydra::core {
namespace {

GivenValue winning_value(const Setting& setting, const std::string& variable_prefix,
                         const GivenValues& files, const GivenValues& flags) {
  if (flags.contains(setting.name)) return flags.at(setting.name);
  if (auto own = from_variable(variable_prefix + variable_for(setting.name))) return *own;
  if (auto alias = from_variable(setting.alias_variable)) return *alias;
  if (files.contains(setting.name)) return files.at(setting.name);
  return from_variable(setting.ambient_variable)
      .value_or(GivenValue{.text = setting.default_value, .origin = "default"});
}

}  // namespace

Setting bool_setting(std::string name, bool by_default, std::string help, bool& target) {
  return {std::move(name), by_default ? "true" : "false", std::move(help),
          stored_in(target, as_bool)};
}

Settings log_settings(log::Level& level, log::Format& format, std::string format_alias) {
  return {{"log.level", "info", "debug, info, warning or error",
           choice_in(level, {"debug", "info", "warning", "error"})},
          {"log.format", "text", "text or json", choice_in(format, {"text", "json"}),
           std::move(format_alias)}};
}

Setting kubeconfig_setting(std::vector<fs::path>& kubeconfigs) {
  return {.name = "kubernetes.kubeconfig",
          .help = "By default KUBECONFIG, then the pod's service account",
          .apply = stored_in(kubeconfigs, as_paths),
          .alias = "kubeconfig",
          .ambient_variable = "KUBECONFIG"};
}

Settings metrics_security_settings(MetricsSecurity& security) {
  return {{"metrics.tls_certificate", "", "A PEM file; with metrics.tls_key, that port serves TLS",
           stored_in(security.tls_certificate, as_path_or, fs::path())},
          {"metrics.tls_key", "", "The PEM file of that certificate's private key",
           stored_in(security.tls_key, as_path_or, fs::path())},
          {"metrics.authentication", "none",
           "none, or kubernetes to ask for a token that may get /metrics",
           choice_in(security.authentication, {"none", "kubernetes"})}};
}

Settings concatenated(std::initializer_list<Settings> groups) {
  Settings all;
  for (const auto& group : groups) all.insert(all.end(), group.begin(), group.end());
  return all;
}

std::vector<std::string> names_of(const Settings& settings) {
  std::vector<std::string> names;
  names.reserve(settings.size());
  for (const auto& setting : settings) names.push_back(setting.name);
  return names;
}

std::optional<GivenValue> from_variable(const std::string& variable) {
  auto text = environment_variable(variable);
  if (!text) return std::nullopt;
  return GivenValue{.text = std::move(*text), .origin = "the variable " + variable};
}

GivenValues apply_settings(const Settings& settings, const std::string& variable_prefix,
                           const GivenValues& files, const GivenValues& flags) {
  GivenValues applied;
  for (const auto& setting : settings) {
    const auto& value = applied[setting.name] =
        winning_value(setting, variable_prefix, files, flags);
    setting.apply(value, setting.name);
  }
  return applied;
}

}  // namespace polydra::core
