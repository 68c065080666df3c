// The labels that a pool's nodes will have, which must be known before the pool is paid for.
#pragma once

#include "controller/node_pools/design/design.hpp"

namespace polydra::controller::pools {

/// The pool's own labels, and those that GKE and the kubelet derive from the pool.
TextMap node_labels_of(const Design& design, const std::string& accelerator);

/// Whether the label names a zone or a region.
bool is_location_label(const std::string& key);

}  // namespace polydra::controller::pools
