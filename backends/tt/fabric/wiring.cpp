#include "tt/fabric/wiring.hpp"

#include <algorithm>
#include <polydra/common/text.hpp>
#include <tuple>

namespace polydra::tt {
namespace {

/// By an ASIC's unique id, the wiring of the function that it goes with.
using Owners = std::map<std::uint64_t, Wiring*>;

std::string full_address(const std::string& address) {
  const bool lacks_domain = std::ranges::count(address, ':') == 1;
  return (lacks_domain ? "0000:" : "") + common::lower(address);
}

bool are_linked(const Topology& topology, std::uint64_t a, std::uint64_t b) {
  return std::ranges::any_of(topology.links, [&](const Link& link) {
    return std::minmax(link.from, link.to) == std::minmax(a, b);
  });
}

Wiring* gateway_of(const Asic& remote, const Topology& topology, Wirings& wirings) {
  const auto distance = [&](const Asic& asic) {
    return std::tuple(!are_linked(topology, asic.unique_id, remote.unique_id), asic.location);
  };
  Wiring* best = nullptr;
  for (auto& [address, wiring] : wirings) {
    if (wiring.asic.tray_id != remote.tray_id) continue;
    if (best == nullptr || distance(wiring.asic) < distance(best->asic)) best = &wiring;
  }
  return best;
}

Owners add_asics(const Topology& topology, Wirings& wirings) {
  Owners owners;
  for (auto asic : topology.asics) {
    if (!asic.on_pci || asic.address.empty()) continue;
    asic.address = full_address(asic.address);
    const auto added = wirings.emplace(asic.address, Wiring{.asic = asic, .group = asic.unique_id});
    if (added.second) owners.emplace(asic.unique_id, &added.first->second);
  }
  for (const auto& asic : topology.asics) {
    auto* gateway = asic.on_pci ? nullptr : gateway_of(asic, topology, wirings);
    if (gateway == nullptr || !owners.emplace(asic.unique_id, gateway).second) continue;
    gateway->remotes.push_back(asic);
    gateway->group = std::min(gateway->group, asic.unique_id);
  }
  return owners;
}

void add_links(const Topology& topology, const Owners& owners) {
  // A link may be listed from one of its ends, or from both.
  std::set<std::pair<std::uint64_t, std::uint32_t>> counted;
  const auto add = [&](std::uint64_t from, std::uint32_t channel, std::uint64_t to) {
    if (!owners.contains(from) || !owners.contains(to) || owners.at(from) == owners.at(to)) return;
    const auto& other = owners.at(to)->asic;
    owners.at(from)->neighbours.emplace(other.address, other.chip_id);
    if (counted.emplace(from, channel).second) ++owners.at(from)->links;
  };
  for (const auto& link : topology.links) {
    add(link.from, link.from_channel, link.to);
    add(link.to, link.to_channel, link.from);
  }
}

void add_channels(const Topology& topology, const Owners& owners) {
  const auto add = [&](std::uint64_t asic, std::uint32_t channel) {
    if (!owners.contains(asic)) return;
    auto& wiring = *owners.at(asic);
    (wiring.asic.unique_id == asic ? wiring.channels : wiring.remote_channels).insert(channel);
  };
  for (const auto& link : topology.links) {
    add(link.from, link.from_channel);
    add(link.to, link.to_channel);
  }
  for (const auto& exit : topology.exits) add(exit.from, exit.from_channel);
}

void join_groups(Wirings& wirings) {
  for (bool changed = true; changed;) {
    changed = false;
    for (auto& [address, wiring] : wirings) {
      for (const auto& neighbour : wiring.neighbours) {
        const auto group = wirings.at(neighbour.first).group;
        changed = changed || group < wiring.group;
        wiring.group = std::min(wiring.group, group);
      }
    }
  }
}

void add_exits(const Topology& topology, const Owners& owners, Wirings& wirings) {
  std::map<std::uint64_t, std::set<std::uint64_t>> cable_ends;
  for (const auto& exit : topology.exits) {
    if (!owners.contains(exit.from)) continue;
    auto& wiring = *owners.at(exit.from);
    wiring.peers.insert(exit.to);
    ++wiring.exits;
    cable_ends[wiring.group].insert({exit.from, exit.to});
  }
  for (auto& [address, wiring] : wirings) {
    if (cable_ends.contains(wiring.group)) wiring.host_link = *cable_ends[wiring.group].begin();
  }
}

}  // namespace

Wirings trace_wiring(const Topology& topology) {
  Wirings wirings;
  const auto owners = add_asics(topology, wirings);
  add_links(topology, owners);
  add_channels(topology, owners);
  join_groups(wirings);
  add_exits(topology, owners, wirings);
  return wirings;
}

}  // namespace polydra::tt
