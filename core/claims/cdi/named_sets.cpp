#include "core/claims/cdi/named_sets.hpp"

#include <algorithm>

#include "core/base/names.hpp"

namespace polydra::core {

std::vector<NamedSet> named_sets(const Snapshot& snapshot) {
  if (!snapshot.offered) return {};
  // Without a scheduler there is no later, better choice, so a device that still works stays.
  const auto unusable = snapshot.with_their_wholes([&](const KnownDevice& known) {
    return known.health.health == Health::unhealthy || snapshot.is_excluded(known.device);
  });
  std::vector<NamedSet> sets;
  std::map<std::string, std::vector<std::string>> groups;
  NamedSet all{"all"};
  for (const auto& known : snapshot.devices) {
    const auto& device = known.device;
    for (const auto& group : device.groups) groups[group.first].push_back(device.name);
    if (device.name != all.name) sets.push_back({device.name, {device.name}});
    if (!device.secondary && !unusable.contains(device.name)) all.devices.push_back(device.name);
  }
  for (auto& [name, members] : groups) {
    if (name == all.name || snapshot.find(name) != nullptr || !is_cdi_id("a/b=" + name)) continue;
    sets.push_back({name, std::move(members)});
  }
  sets.push_back(std::move(all));
  std::erase_if(sets, [&](const NamedSet& set) {
    return set.devices.empty() || snapshot.split_group(set.devices) ||
           std::any_of(set.devices.begin(), set.devices.end(),
                       [&](const auto& name) { return unusable.contains(name); });
  });
  return sets;
}

}  // namespace polydra::core
