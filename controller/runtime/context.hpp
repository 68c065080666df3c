#pragma once

#include "controller/runtime/cache.hpp"
#include "controller/runtime/events.hpp"
#include "controller/runtime/metrics.hpp"

namespace polydra::controller {

/// What the leader's jobs draw on. Each part guards its own state.
struct Context {
  Api& api;
  Caches& caches;
  Events& events;
  Metrics& metrics;
  /// Where the controller keeps its Lease, DaemonSets and Jobs.
  std::string own_namespace;
};

}  // namespace polydra::controller
