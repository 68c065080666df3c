// The annotation by which a slice tells the cluster the health and cordons of its devices.
#pragma once

#include "core/devices/inventory/snapshot.hpp"
#include "core/devices/publish/slice_changes.hpp"

namespace polydra::core {

/// Gives each slice the states of the devices that were packed into it, and the first slice those
/// of all other devices too. Then removes the `withheld` devices, which are by name, from the
/// slices.
void add_states_and_withhold(std::vector<Slice>& slices, const Snapshot& snapshot,
                             const std::map<std::string, Withheld>& withheld);

/// A reason may hold a reading that differs at each scan, and two agents may date a fault a second
/// apart. This puts back the published states of each slice in which only those would change, and
/// returns whether there was one.
bool keep_published_reasons(const Slices& actual, std::vector<Slice>& desired);

}  // namespace polydra::core
