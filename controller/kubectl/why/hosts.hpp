// Every node that a pod might run on, and how its devices fit there.
#pragma once

#include "controller/kubectl/why/allocator.hpp"

namespace polydra::controller::kubectl::why {

/// Why the scheduler does not even look at a node's devices.
enum class Bar { none, cordoned, not_ready, tainted, not_selected };

struct Host {
  std::string name;
  /// Null if Nodes may not be read.
  const fleet::FleetNode* node = nullptr;
  std::vector<const Pool*> pools{};
  Bar bar = Bar::none;
  /// For Bar::tainted.
  std::string taint{};
  NodeFit fit{};
};

/// Those that reach the devices of the pod's allocated claims. Their `fit` is not filled in.
std::vector<Host> hosts_for(const Demand& demand, const Facts& facts);

/// Whether a device plugin is known to serve the limit on some node, in place of any class.
bool is_from_plugins(const std::string& resource, const Facts& facts);

NodeFit fit_on_host(const Host& host, const Demand& demand, const Facts& facts,
                    fleet::SelectorMemo& memo);

}  // namespace polydra::controller::kubectl::why
