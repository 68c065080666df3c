// The agent's configuration, and what can be told from its paths.
#pragma once

#include "core/base/clock.hpp"
#include "core/base/files.hpp"
#include "core/base/log.hpp"
#include "core/base/process.hpp"
#include "core/config/values.hpp"
#include "core/model/claim_devices.hpp"

namespace polydra::core {

/// Where backends are looked for. The first directory that has NAME.so gives the backend NAME.
struct BackendDirs {
  std::vector<fs::path> directories{};

  /// As the setting is written.
  [[nodiscard]] std::string native() const;
};

/// The NAME of each NAME.so, sorted.
std::vector<std::string> installed_backends(const BackendDirs& places);

/// In the first directory, if none has it.
fs::path backend_file(const BackendDirs& places, const std::string& name);

enum class OnUnhealthy { taint, evict };

struct KubernetesConfig {
  /// Earlier files win. None means the pod's service account.
  std::vector<fs::path> kubeconfigs{};
  fs::path kubelet_dir{};
  fs::path registrar_dir{};
  fs::path plugins_dir{};
  fs::path device_plugins_dir{};
  /// 0 leaves pacing to the API server.
  double api_qps = 0;
  std::int64_t api_burst = 0;
  bool claim_status = true;
  bool device_metadata = true;
};

struct Timeouts {
  Duration call{};
  Duration prepare{};
  Duration unknown_grace{};
};

struct Config {
  Mode mode = Mode::dra;
  std::string node_name{};
  BackendDirs backend_dir{};
  fs::path host_root{};
  fs::path state_dir{};
  fs::path cdi_dir{};
  OnUnhealthy on_unhealthy = OnUnhealthy::taint;
  log::Level log_level = log::Level::info;
  log::Format log_format = log::Format::text;
  KubernetesConfig kubernetes{};
  std::optional<Endpoint> listen{};
  MetricsSecurity metrics_security{};
  /// Zero for no readings.
  Duration reading_interval{};
  fs::path feature_dir{};
  /// Empty for none.
  fs::path probe_dir{};
  Timeouts timeouts{};

  std::map<std::string, BackendSection> backends{};
  /// By flag, without its dashes.
  GivenValues backend_flags{};
  /// Each general key's final value and where it came from.
  GivenValues effective{};
};

/// A device plugin can work without the API server, and then lacks only Events, node labels and
/// pods' addresses.
inline bool uses_api_server(const Config& config) {
  return config.mode == Mode::dra ||
         (config.mode == Mode::device_plugin && (!config.kubernetes.kubeconfigs.empty() ||
                                                 environment_variable("KUBERNETES_SERVICE_HOST")));
}

/// The directories that are most likely mistyped, each with why. Touches nothing.
std::vector<std::string> path_problems(const Config& config);

}  // namespace polydra::core
