// Which config has which node.
#pragma once

#include "controller/configs/accelerator_config.hpp"
#include "controller/configs/agent_set.hpp"
#include "controller/objects/node.hpp"
#include "controller/runtime/cache.hpp"

namespace polydra::controller {

/// The nodes that its selector and affinity allow. Taints come and go, so they do not count. Throws
/// InvalidSpec.
NodeSelection selection_of(const AcceleratorConfig& config, const Json& defaults);

/// Null if it has none.
std::shared_ptr<const AgentSet> agents_of(const AcceleratorConfig& config,
                                          const Objects<AgentSet>& sets);

struct Claimants {
  const Objects<AcceleratorConfig>& configs;
  const Objects<AgentSet>& sets;
  const Json& defaults;
  /// The configs whose DaemonSet stays as it is, because their spec is unusable.
  std::set<std::string> invalid{};
};

/// For each config that shares a node with another, or with the chart's agents, a message that
/// names them and the node.
TextMap find_collisions(const Claimants& claimants, const Objects<Node>& nodes);

}  // namespace polydra::controller
