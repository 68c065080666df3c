#include "core/frontends/device_plugin/offers.hpp"

#include "core/devices/inventory/pci_attributes.hpp"

namespace polydra::core {

std::map<std::string, std::vector<PluginOffer>> plugin_offers(const Snapshot& snapshot,
                                                              const std::string& usual_resource) {
  std::map<std::string, std::vector<PluginOffer>> offers;
  if (!snapshot.offered) return offers;
  const auto unusable = snapshot.with_their_wholes(
      [](const KnownDevice& known) { return known.health.health != Health::healthy; });
  for (const auto& known : snapshot.devices) {
    const auto& device = known.device;
    if (device.secondary || snapshot.is_excluded(device)) continue;
    offers[resource_name_of(device, usual_resource)].push_back(
        {device.name, !unusable.contains(device.name), numa_node_of(device)});
  }
  return offers;
}

}  // namespace polydra::core
