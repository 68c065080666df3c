// Which containers ask for a profile's devices, by a resource or by a claim.
#pragma once

#include <set>

#include "controller/rank_injection/pod.hpp"
#include "controller/rank_injection/profile.hpp"

namespace polydra::controller::rank_injection {

struct DeviceUse {
  /// By name, each with the patterns of variables that its driver is told to leave alone.
  std::map<std::string, std::vector<std::string>> containers{};
  /// The chips of the whole pod. Nothing if it asks for none, or for all of a host.
  std::optional<std::int64_t> chips{};
  /// The CEL of its requests, and of their classes.
  std::set<std::string> selectors{};
  /// The value of the profile's topology_parameter; empty if no claim or class gives it.
  std::string topology{};
};

DeviceUse find_device_use(const Pod& pod, const DeviceKind& kind, const Lookup& lookup,
                          Notes& notes);

/// Whether the pod asks for a node label or a device attribute whose value starts so. Unless
/// `labels` is empty, no other label counts.
bool selects(const Pod& pod, const DeviceUse& use, const std::vector<std::string>& labels,
             const std::string& start);

/// How many such pods fill the topology that the pod selects, if that can be told.
std::optional<std::int64_t> hosts_in_topology(const Pod& pod, const DeviceKind& kind,
                                              const DeviceUse& use);

}  // namespace polydra::controller::rank_injection
