#include "controller/configs/agent_set.hpp"

namespace polydra::controller {

std::optional<AgentSet> AgentSet::parse(const Json& object) {
  const auto& pod = member(member(object, "spec"), "template");
  // Other programs call themselves agents too.
  if (!parse_meta(pod).annotations.contains("polydra.dev/config")) return std::nullopt;
  const auto count = [&](const char* key) {
    return int_of(member(object, "status"), key).value_or(0);
  };
  AgentSet set{.meta = parse_meta(object),
               .desired = count("desiredNumberScheduled"),
               .scheduled = count("currentNumberScheduled"),
               .updated = count("updatedNumberScheduled"),
               .ready = count("numberReady")};
  set.observed = count("observedGeneration") >= set.meta.generation;
  try {
    set.selection = NodeSelection::parse(member(pod, "spec"));
  } catch (const Error&) {
    set.selection = NodeSelection::none();  // The DaemonSet controller cannot use it either.
  }
  return set;
}

}  // namespace polydra::controller
