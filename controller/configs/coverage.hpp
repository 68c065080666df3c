// Which nodes each AcceleratorConfig covers, and where two of them collide.
#pragma once

#include "controller/configs/accelerator_config.hpp"
#include "controller/objects/node.hpp"
#include "controller/runtime/cache.hpp"

namespace polydra::controller {

/// A DaemonSet of agents in the controller's namespace: a config's, or the chart's own.
struct AgentSet {
  Meta meta;
  NodeSelection selection;
  /// Whether the status describes the current spec.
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

/// The nodes that the config's selector and affinity allow. Taints come and go, so they do not
/// count. Throws InvalidSpec.
NodeSelection selection_of(const AcceleratorConfig& config, const Json& defaults);

/// Returns the config's DaemonSet, or null.
std::shared_ptr<const AgentSet> agents_of(const AcceleratorConfig& config,
                                          const Objects<AgentSet>& sets);

struct CoverageInputs {
  const Objects<AcceleratorConfig>& configs;
  const Objects<AgentSet>& sets;
  const Json& defaults;
  /// The configs whose DaemonSet stays as it is, because their spec is unusable.
  std::set<std::string> invalid{};
};

/// For each config that shares a node with another, or with the chart's agents, a message that
/// names them and the node.
TextMap find_collisions(const CoverageInputs& inputs, const Objects<Node>& nodes);

}  // namespace polydra::controller
