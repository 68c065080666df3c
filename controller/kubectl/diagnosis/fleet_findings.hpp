// Puts the findings of many nodes together.
#pragma once

#include "core/base/finding.hpp"

namespace polydra::controller::kubectl::diagnosis {

/// By node.
using FindingsByNode = std::map<std::string, core::Findings>;

/// A finding that is the same on these nodes. If there are several, NODE stands for their names.
struct FindingGroup {
  core::Finding finding;
  std::vector<std::string> nodes;
};

/// By check, in the agents' order, and then the worst and the commonest first.
std::vector<FindingGroup> group_findings(const FindingsByNode& by_node);

/// Findings whose texts name their nodes, and whose number does not grow with the fleet: those that
/// have the same check, outcome and fix become one.
core::Findings summarize_groups(const std::vector<FindingGroup>& groups, std::size_t node_count);

}  // namespace polydra::controller::kubectl::diagnosis
