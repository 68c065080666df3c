// Reaches the agents that run in pods, to run a command of theirs.
#pragma once

#include "controller/kubectl/session.hpp"

namespace polydra::controller::kubectl {

struct AgentPod {
  ObjectName name;
  std::string node;
  /// "dra" or "device-plugin"
  std::string mode{};
  /// Why no command can run in it; empty if its agent's container is running.
  std::string problem{};
};

/// The name of the agent's container in such a pod.
inline constexpr const char* agent_container = "agent";

/// By node: the agents of the chart and of AcceleratorConfigs, in any namespace. With `node`, only
/// that node's. For a user who may not list all pods, those of the session's namespace will do.
/// Throws ApiError if pods may not be listed.
std::map<std::string, AgentPod> find_agent_pods(Session& session, const std::string& node = "");

struct AgentOutput {
  std::string text{};
  /// Why the command could not be run. A command that ran and exited with 1 is no problem.
  std::string problem{};
  /// If the command exited with 1 and printed nothing, what it said on standard error.
  std::string complaint{};
  /// The problem is that the user lacks the permission.
  bool forbidden = false;
};

/// Runs `polydra ARGUMENTS...` in each pod, several at a time. The outputs are in the pods' order.
std::vector<AgentOutput> run_in_agents(Session& session, const std::vector<AgentPod>& pods,
                                       const std::vector<std::string>& arguments);

}  // namespace polydra::controller::kubectl
