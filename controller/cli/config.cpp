#include "controller/cli/config.hpp"

#include <unistd.h>

#include "core/base/names.hpp"
#include "core/config/toml_file.hpp"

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

std::string as_lease_name(const core::GivenValue& value, const std::string& key) {
  auto name = core::as_text(value, key);
  if (!core::is_dns_subdomain(name)) core::refuse(value, key, "a DNS name");
  return name;
}

Settings election_settings(Config& config) {
  return {bool_setting("election.enabled", true, "Act only while holding the Lease", config.elects),
          {"election.lease", "polydra-controller", "The Lease's name",
           core::stored_in(config.lease_name, as_lease_name)},
          {"election.lease_seconds", "15", "How long others wait for a leader that has gone silent",
           core::stored_in(config.lease_duration, core::as_seconds, 2, 3600)}};
}

constexpr const char* variable_prefix = "POLYDRA_CONTROLLER_";

}  // namespace

Settings settings_of(Config& config) {
  return core::concatenated({
      {core::kubeconfig_setting(config.kubeconfigs),
       {"kubernetes.namespace", "",
        "Holds the Lease, DaemonSets and Jobs; by default the pod's own, or default",
        core::stored_in(config.own_namespace, as_namespace), "namespace"}},
      core::log_settings(config.log_level, config.log_format),
      {{"metrics.listen", "127.0.0.1:9478", "Serves probes and metrics; empty for off",
        core::stored_in(config.listen, core::as_endpoint)}},
      core::metrics_security_settings(config.metrics_security),
      election_settings(config),
      wiring_settings(config.wiring),
      tpu_limit_settings(config.tpu_limits),
      {bool_setting("eviction.enabled", true,
                    "Evict pods whose extended resource has a NoExecute taint", config.evicts),
       bool_setting("node_labels.enabled", false,
                    "Apply the labels that nodes report, in place of Node Feature Discovery",
                    config.labels_nodes),
       bool_setting("node_condition.enabled", true,
                    "Show unhealthy devices in the Node condition AcceleratorsUnhealthy",
                    config.keeps_node_conditions)},
      maintenance::repair_settings(config.repair),
      node_pool_settings(config.node_pools),
      settings_for(config.configs),
  });
}

void warn_of_unknown_variables() {
  Config unused;
  std::vector<std::string> known;
  for (const auto& setting : settings_of(unused))
    known.push_back(variable_prefix + core::variable_for(setting.name));
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const auto name = core::split(*entry, '=').at(0);
    if (name.starts_with(variable_prefix) && std::ranges::count(known, name) == 0)
      log::warn("the variable {} is ignored; the nearest valid one is {}", quote(name),
                core::nearest(name, known));
  }
}

Config load_config(const core::CommandLine& line) {
  Config config;
  const auto settings = settings_of(config);
  core::GivenValues file;
  if (line.config_file) {
    file = core::read_toml_keys(core::read_required_file(*line.config_file, core::max_config_size),
                                *line.config_file, core::names_of(settings));
  }
  core::apply_settings(settings, variable_prefix, file, line.general);
  return config;
}

}  // namespace polydra::controller
