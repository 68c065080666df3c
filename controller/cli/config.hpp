#pragma once

#include "controller/configs/settings.hpp"
#include "controller/node_pools/settings.hpp"
#include "controller/rank_injection/settings.hpp"
#include "controller/runtime/setting.hpp"
#include "controller/tpu_limits/settings.hpp"

namespace polydra::controller {

struct Config {
  /// Earlier files win. None means the pod's service account.
  std::vector<core::fs::path> kubeconfigs{};
  std::string own_namespace{};
  log::Level log_level = log::Level::info;
  log::Format log_format = log::Format::text;
  std::optional<core::Endpoint> listen{};
  core::MetricsSecurity metrics_security{};

  bool elects = true;
  std::string lease_name{};
  Duration lease_duration{};

  WiringSettings wiring{};
  TpuLimitSettings tpu_limits{};
  bool evicts = true;

  NodePoolSettings node_pools{};
  ConfigSettings configs{};
};

/// Every key, bound to its place in `config`.
Settings settings_of(Config& config);

struct CommandLine {
  std::optional<std::string> config_file{};
  /// By key.
  core::GivenValues flags{};
};

/// Defaults, then the file, then POLYDRA_CONTROLLER_* variables, then flags.
Config load_config(const CommandLine& line);

/// No error, since Kubernetes makes such variables for a Service of the program's name.
void warn_of_unknown_variables();

}  // namespace polydra::controller
