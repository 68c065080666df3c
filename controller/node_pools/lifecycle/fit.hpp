#pragma once

#include "controller/node_pools/cloud/provider.hpp"
#include "controller/node_pools/design/design.hpp"

namespace polydra::controller::pools {

/// How the pool that has a design's name compares with the design.
enum class Fit {
  /// It is not this job's, and so is left alone.
  foreign,
  stopping,
  broken,
  /// The pod now asks for something else.
  outdated,
  /// Or it will be, once it is made.
  suitable,
};

Fit fit_of(const CloudPool& pool, const Design& design, bool creation_failed);

}  // namespace polydra::controller::pools
