#pragma once

#include "core/inventory/snapshot.hpp"
#include "core/kube/cluster.hpp"

namespace polydra::core {

/// One event for each device whose health differs, or one for each kind of change if there are
/// many.
std::vector<NodeEvent> health_news(const std::string& driver, const Snapshot& before,
                                   const Snapshot& now);

}  // namespace polydra::core
