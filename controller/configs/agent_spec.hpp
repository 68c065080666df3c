#pragma once

#include "controller/configs/catalog.hpp"

namespace polydra::controller {

/// The kubelet has it here wherever its root is.
inline constexpr const char* device_plugins_dir = "/var/lib/kubelet/device-plugins";

/// Where a hardened agent sees the Secret with its certificate.
inline constexpr const char* certificate_directory = "/etc/polydra-tls";

struct HostPaths {
  std::string kubelet;
  std::string state;
  std::string cdi;
  /// These two are empty for none.
  std::string backends;
  std::string features;
  std::string root;
  /// Whether the TPU backend's two directories are mounted themselves, and so made on every node.
  bool creates_tpu_directories = true;
};

struct BackendImage {
  std::string name;
  std::string image;
  std::string path;
  std::string pull_policy;
};

/// What the backends' settings ask of the agent's pod.
struct Needs {
  bool host_network = false;
  bool cluster_dns = false;
  bool privileged = false;
  bool tunes_network = false;
  bool tunes_modules = false;
  bool resets_chips = false;
  /// Whether one of gpu_backends is on.
  bool serves_gpus = false;
  /// The NVIDIA backend reads the driver under the node's root, and makes missing device nodes.
  bool sees_root = false;
  bool partitions_gpus = false;
  /// Empty unless the NVIDIA backend has that setting.
  std::string hook_dir{};
  /// These three are empty unless their backend is on.
  std::string tpu_env_file{};
  std::string tpu_logs{};
  std::string fake_control{};
  /// The agent has the node's /tmp, in which it makes tpu_logs when a claim first needs it.
  bool shares_tmp = false;

  [[nodiscard]] const char* scratch() const { return shares_tmp ? "/scratch" : "/tmp"; }
};

/// The agent's part of a config's spec, with every default filled in.
struct AgentSpec {
  bool dra = true;
  /// By name, each with its table of settings.
  Json backends;
  /// The agent's general keys.
  Json general;
  std::string listen{};
  /// The Secret with the certificate of the metrics port. Empty unless the release is hardened.
  std::string certificate_secret{};
  HostPaths paths{};
  std::vector<BackendImage> backend_images{};
  std::map<std::string, ClassSpec> classes{};
  Needs needs{};

  TextMap pod_labels{};
  TextMap pod_annotations{};
  // Kubernetes' own fields, by the object that they pass to unchanged.
  Json pod;
  Json container;
  Json update_strategy;
};

/// A pod with these fits on a full node, so that it never preempts another for CPU or memory.
inline Json zero_requests() { return {{"cpu", "0"}, {"memory", "0"}}; }

/// Without what holds only for the default image, if the spec names another. That one may be of
/// another architecture, or too old to have polydra-copy-if-present.
Json defaults_for(const Json& spec, Json defaults);

/// Throws InvalidSpec.
AgentSpec parse_agent_spec(const Json& spec);

}  // namespace polydra::controller
