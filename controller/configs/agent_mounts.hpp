#pragma once

#include "controller/configs/agent_spec.hpp"

namespace polydra::controller {

struct HostMount {
  enum class Access { write, read };
  std::string name;
  std::string path;
  /// Where the agent sees it, if not at the node's own path.
  std::string at{};
  Access access = Access::write;
  bool created = false;
  /// Without it the pod would pin the volumes that other pods had when it started.
  bool follows_host = false;
};

/// What the agent sees of its node: no more than its mode and backends need.
std::vector<HostMount> host_mounts(const AgentSpec& agent);

/// What the init container that copies tpu-env sees: the top directory of that path, such as /etc.
std::optional<HostMount> tpu_env_source(const AgentSpec& agent);

}  // namespace polydra::controller
