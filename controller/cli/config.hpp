#pragma once

#include "controller/configs/settings.hpp"
#include "controller/maintenance/settings.hpp"
#include "controller/node_pools/settings.hpp"
#include "controller/objects/meta.hpp"
#include "controller/rank_injection/settings.hpp"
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
  bool labels_nodes = false;
  bool keeps_node_conditions = true;
  maintenance::RepairSettings repair{};

  NodePoolSettings node_pools{};
  ConfigSettings configs{};
};

/// Each setting stores its value in `config`.
Settings settings_of(Config& config);

/// Reads the file, the POLYDRA_CONTROLLER_* variables and the flags. A later source wins.
Config load_config(const core::CommandLine& line);

/// They are not an error, since Kubernetes sets such variables for a Service of the program's name.
void warn_of_unknown_variables();

}  // namespace polydra::controller
