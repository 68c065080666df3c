#pragma once

#include "controller/objects/node_selection.hpp"
#include "controller/objects/resources.hpp"

namespace polydra::controller {

/// A DaemonSet of agents in the controller's namespace: a config's, or the chart's own.
struct AgentSet {
  Meta meta;
  NodeSelection selection;
  /// Its status speaks of its present spec.
  bool observed = false;
  std::int64_t desired = 0;
  std::int64_t scheduled = 0;
  std::int64_t updated = 0;
  std::int64_t ready = 0;

  static Watched watched() {
    return {resources::daemon_sets, "labelSelector=app.kubernetes.io%2Fcomponent%3Dagent", true};
  }
  static std::optional<AgentSet> parse(const Json& object);
  bool operator==(const AgentSet&) const = default;
};

}  // namespace polydra::controller
