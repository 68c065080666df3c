#include "controller/configs/config_status.hpp"

#include "core/kube/events.hpp"

namespace polydra::controller {
namespace {

struct Condition {
  std::string type;
  bool holds = false;
  std::string reason;
  std::string message{};
};

Condition readiness_of(const AcceleratorConfig& config, const ConfigProblems& problems,
                       const AgentSet* agents, std::int64_t applied) {
  const auto unready = [](const char* reason, const std::string& message) {
    return Condition{"Ready", false, reason, message};
  };
  if (!problems.invalid.empty()) return unready("InvalidSpec", problems.invalid);
  if (!problems.collision.empty()) return unready("NodeCoverageCollision", problems.collision);
  if (!problems.failure.empty()) return unready("RequestFailed", problems.failure);
  if (!config.runs_agent()) return {"Ready", true, "NoAgentWanted"};
  if (agents == nullptr || !agents->observed || agents->meta.generation < applied)
    return unready("Progressing", "the DaemonSet is being updated");
  const auto counts = fmt::format("of {} agents, {} are ready and {} up to date", agents->desired,
                                  agents->ready, agents->updated);
  if (std::min(agents->ready, agents->updated) < agents->desired) {
    return unready("Progressing",
                   fmt::format("{}; if that lasts, see kubectl describe daemonset -n {} {}", counts,
                               agents->meta.namespace_name, agents->meta.name));
  }
  return {"Ready", true, agents->desired == 0 ? "NoNodeSelected" : "AgentsReady", counts};
}

Json condition_json(const AcceleratorConfig& config, const Condition& condition) {
  return core::dated_condition({{"type", condition.type},
                                {"status", condition.holds ? "True" : "False"},
                                {"reason", condition.reason},
                                {"message", core::printable(condition.message, 4000)},
                                {"observedGeneration", config.meta.generation}},
                               config.status, wall_time());
}

}  // namespace

std::string ignored_settings_of(const AcceleratorConfig& config, const AgentSpec& agent,
                                const Json& defaults) {
  std::vector<std::string> ignored;
  for (const auto& field : texts_of(defaults, "notInherited")) {
    const auto keys = core::split(field, '.');
    const Json* given = &config.spec;
    for (const auto& key : keys) given = &member(*given, key);
    const bool is_for_idle_backend =
        keys.size() > 2 &&
        !bool_of(member(member(config.spec, "backends"), keys[1]), "enabled", true);
    const bool is_for_dra = field.starts_with("deviceClasses.");
    if (given->is_null() && !is_for_idle_backend && (agent.dra || !is_for_dra))
      ignored.push_back(field);
  }
  if (ignored.empty()) return "";
  return fmt::format(
      "the Helm release sets {}, which a config does not inherit; give each a value in this "
      "config's spec",
      join(ignored));
}

Json agent_status(const AcceleratorConfig& config, const ConfigProblems& problems,
                  const AgentSet* agents, std::int64_t applied) {
  const auto problem = [](const char* type, const std::string& message,
                          const char* reason_if_absent) {
    return Condition{type, !message.empty(), message.empty() ? reason_if_absent : type, message};
  };
  const auto counts = agents == nullptr ? AgentSet() : *agents;
  return {{"observedGeneration", config.meta.generation},
          {"desiredNumberScheduled", counts.desired},
          {"currentNumberScheduled", counts.scheduled},
          {"updatedNumberScheduled", counts.updated},
          {"numberReady", counts.ready},
          {"conditions",
           {condition_json(config, readiness_of(config, problems, agents, applied)),
            condition_json(config, problem("InvalidSpec", problems.invalid, "Valid")),
            condition_json(config,
                           problem("NodeCoverageCollision", problems.collision, "NoSharedNode")),
            condition_json(config, problem("ReleaseSettingsIgnored", problems.ignored_settings,
                                           "NoneIgnored"))}}};
}

}  // namespace polydra::controller
