#include "controller/kubectl/agents.hpp"

namespace polydra::controller::kubectl {

std::map<std::string, AgentPod> find_agent_pods(Session&, const std::string&) { return {}; }

std::vector<AgentOutput> run_in_agents(Session&, const std::vector<AgentPod>& pods,
                                       const std::vector<std::string>&) {
  return {pods.size(), {.problem = "not written yet"}};
}

}  // namespace polydra::controller::kubectl
