// The fabric's topology, as seen from each PCI function.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "tt/fabric/topology.hpp"

namespace polydra::tt {

struct Wiring {
  Asic asic;
  std::vector<Asic> remotes;  ///< Chips without PCI of their own, which go with this one.
  /// By address, the chip id of each other function that this one or its remotes are linked to.
  std::map<std::string, std::uint32_t> neighbours;
  std::int64_t links = 0;         ///< The number of channels to the neighbours.
  std::set<std::uint64_t> peers;  ///< Linked chips of other hosts.
  std::int64_t exits = 0;         ///< The number of channels to the peers.
  /// The Ethernet channels that are up, whether they lead within this host or out of it.
  std::set<std::uint32_t> channels;
  std::set<std::uint32_t> remote_channels;
  /// The lowest unique id among the chips that it can reach within this host.
  std::uint64_t group = 0;
  /// The lowest unique id at either end of the cables that leave its group. Two hosts that are
  /// cabled only to each other work out the same one.
  std::optional<std::uint64_t> host_link;
};

/// By PCI address.
using Wirings = std::map<std::string, Wiring>;

Wirings trace_wiring(const Topology& topology);

}  // namespace polydra::tt
