#pragma once

#include "controller/configs/catalog.hpp"

namespace polydra::controller {

/// The kubelet has it here wherever its root is.
inline constexpr const char* device_plugins_folder = "/var/lib/kubelet/device-plugins";

struct HostPaths {
  std::string kubelet;
  std::string state;
  std::string cdi;
  /// These two are empty for none.
  std::string backends;
  std::string features;
  std::string root;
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
  bool privileged = false;
  bool tunes_network = false;
  bool tunes_modules = false;
  bool resets_chips = false;
  /// These three are empty unless their backend is on.
  std::string tpu_env_folder{};
  std::string tpu_logs{};
  std::string fake_control{};
};

/// The agent's part of a config's spec, with every default filled in.
struct AgentSpec {
  bool dra = true;
  /// By name, each with its table of settings.
  Json backends;
  /// The agent's general keys.
  Json general;
  std::string listen{};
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

/// Throws InvalidSpec.
AgentSpec parse_agent_spec(const Json& spec);

}  // namespace polydra::controller
