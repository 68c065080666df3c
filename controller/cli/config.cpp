#include "controller/cli/config.hpp"

#include <unistd.h>

#include "core/base/names.hpp"
#include "core/base/process.hpp"
#include "core/config/toml_file.hpp"
#include "core/config/values.hpp"

namespace polydra::controller {
namespace {

std::string as_namespace(const core::GivenValue& value, const std::string& key) {
  auto name = core::as_text(value, key);
  if (name.empty()) {
    const auto own =
        core::read_file("/var/run/secrets/kubernetes.io/serviceaccount/namespace", core::kib);
    name = core::trimmed(own.value_or("default"));
  }
  if (!core::is_dns_label(name)) core::refuse(value, key, "the name of a namespace");
  return name;
}

Settings general_settings(Config& config) {
  using Value = const core::GivenValue&;
  using Key = const std::string&;
  return {
      {"kubernetes.kubeconfig", "", "By default KUBECONFIG, then the pod's service account",
       [&](Value value, Key key) { config.kubeconfigs = core::as_paths(value, key); }, "kubeconfig",
       "KUBECONFIG"},
      {"kubernetes.namespace", "",
       "Holds the Lease, DaemonSets and Jobs; by default the pod's own, or default",
       [&](Value value, Key key) { config.own_namespace = as_namespace(value, key); }, "namespace"},
      {"log.level", "info", "debug, info, warning or error",
       [&](Value value, Key key) { config.log_level = core::as_log_level(value, key); }},
      {"log.format", "text", "text or json",
       [&](Value value, Key key) { config.log_format = core::as_log_format(value, key); }},
      {"metrics.listen", "127.0.0.1:9478", "Serves probes and metrics; empty for off",
       [&](Value value, Key key) { config.listen = core::as_endpoint(value, key); }},
      {"metrics.tls_certificate", "", "A PEM file; with metrics.tls_key, that port serves TLS",
       [&](Value value, Key key) {
         config.metrics_security.tls_certificate = core::as_path_or(value, key, {});
       }},
      {"metrics.tls_key", "", "The PEM file of that certificate's private key",
       [&](Value value, Key key) {
         config.metrics_security.tls_key = core::as_path_or(value, key, {});
       }},
      {"metrics.authentication", "none",
       "none, or kubernetes to ask for a token that may get /metrics",
       [&](Value value, Key key) {
         config.metrics_security.authentication =
             static_cast<core::Authentication>(core::as_choice(value, key, {"none", "kubernetes"}));
       }},
      bool_setting("election.enabled", true, "Act only while holding the Lease", config.elects),
      {"election.lease", "polydra-controller", "The Lease's name",
       [&](Value value, Key key) {
         config.lease_name = core::as_text(value, key);
         if (!core::is_dns_subdomain(config.lease_name)) core::refuse(value, key, "a DNS name");
       }},
      {"election.lease_seconds", "15", "How long others wait for a leader that has gone silent",
       [&](Value value, Key key) {
         config.lease_duration = core::as_seconds(value, key, 2, 3600);
       }},
  };
}

constexpr const char* variable_prefix = "POLYDRA_CONTROLLER_";

std::string variable_of(const Setting& setting) {
  return variable_prefix + core::variable_for(setting.name);
}

std::optional<core::GivenValue> from_variable(const std::string& variable) {
  auto text = variable.empty() ? std::nullopt : core::environment_variable(variable);
  if (!text) return std::nullopt;
  return core::GivenValue{.text = std::move(*text), .origin = "the variable " + variable};
}

core::GivenValue given_for(const Setting& setting, const core::GivenValues& file,
                           const core::GivenValues& flags) {
  if (flags.contains(setting.name)) return flags.at(setting.name);
  if (auto own = from_variable(variable_of(setting))) return *own;
  if (file.contains(setting.name)) return file.at(setting.name);
  return from_variable(setting.ambient_variable)
      .value_or(core::GivenValue{.text = setting.default_value, .origin = "default"});
}

}  // namespace

Settings settings_of(Config& config) {
  Settings all;
  const auto add = [&](const Settings& some) { all.insert(all.end(), some.begin(), some.end()); };
  add(general_settings(config));
  add(wiring_settings(config.wiring));
  add(tpu_limit_settings(config.tpu_limits));
  add({bool_setting("eviction.enabled", true,
                    "Evict pods whose extended resource has a NoExecute taint", config.evicts)});
  add(node_pool_settings(config.node_pools));
  add(settings_for(config.configs));
  return all;
}

void warn_of_unknown_variables() {
  Config unused;
  std::vector<std::string> known;
  for (const auto& setting : settings_of(unused)) known.push_back(variable_of(setting));
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const auto name = core::split(*entry, '=').at(0);
    if (name.starts_with(variable_prefix) && std::count(known.begin(), known.end(), name) == 0)
      log::warn("the variable {} is ignored; the nearest valid one is {}", quote(name),
                core::nearest(name, known));
  }
}

Config load_config(const CommandLine& line) {
  Config config;
  const auto settings = settings_of(config);
  core::GivenValues file;
  if (line.config_file) {
    std::vector<std::string> keys;
    keys.reserve(settings.size());
    for (const auto& setting : settings) keys.push_back(setting.name);
    file = core::read_toml_keys(core::read_required_file(*line.config_file, core::max_config_size),
                                *line.config_file, keys);
  }
  for (const auto& setting : settings)
    setting.apply(given_for(setting, file, line.flags), setting.name);
  return config;
}

}  // namespace polydra::controller
