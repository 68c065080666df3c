#include "core/devices/inventory/known_devices.hpp"

#include <algorithm>

#include "core/base/names.hpp"
#include "core/model/json.hpp"
#include "core/model/state/checksums.hpp"

namespace polydra::core {

POLYDRA_DEFINE_JSON(KnownDevice, device, present, health, replaced, since)

namespace {

using ById = std::map<std::string, KnownDevice>;

ById by_id(const KnownDevices& devices) {
  ById map;
  for (const auto& known : devices) map.emplace(known.device.hardware_id, known);
  return map;
}

KnownDevices in_natural_order(ById map) {
  KnownDevices devices;
  devices.reserve(map.size());
  for (auto& entry : map) devices.push_back(std::move(entry.second));
  std::ranges::sort(devices, [](const auto& a, const auto& b) {
    return ::strverscmp(a.device.name.c_str(), b.device.name.c_str()) < 0;
  });
  return devices;
}

// A new card in a vanished card's slot replaces it, once no claim holds the old one.
void retire_replaced(ById& devices, const std::vector<const Device*>& added, const TextMap& held) {
  std::set<std::string> slots;
  for (const auto* device : added) slots.insert(device->pci_address);
  slots.erase("");
  for (auto& [id, known] : devices) {
    known.replaced = !known.present && (known.replaced || slots.contains(known.device.pci_address));
  }
  std::erase_if(devices, [&](const auto& entry) {
    return entry.second.replaced && !held.contains(entry.second.device.name);
  });
}

// A partition or tray that is gone while all its chips are present was removed by configuration.
void retire_unconfigured(ById& devices, const TextMap& held) {
  std::set<std::string> missing;
  for (const auto& [id, known] : devices) {
    if (known.present || known.device.secondary) continue;
    for (const auto& consumed : known.device.consumes) missing.insert(consumed.first);
  }
  std::erase_if(devices, [&](const auto& entry) {
    const auto& device = entry.second.device;
    return !entry.second.present && device.secondary && !held.contains(device.name) &&
           std::ranges::none_of(device.consumes, [&](const auto& consumed) {
             return missing.contains(consumed.first);
           });
  });
}

bool is_configured_away(const std::string& hardware_id, const std::vector<std::string>& patterns) {
  return std::ranges::any_of(patterns,
                             [&](const auto& one) { return matches_pattern(hardware_id, one); });
}

void name_added(ById& devices, const std::vector<const Device*>& added, const TextMap& held) {
  std::set<std::string> taken;
  TextMap held_as;
  for (const auto& entry : devices) taken.insert(entry.second.device.name);
  for (const auto& [name, id] : held) {
    if (!id.empty() && taken.insert(name).second) held_as[id] = name;
  }
  std::vector<Device*> displaced;
  for (const auto* found : added) {
    auto& device = devices.emplace(found->hardware_id, KnownDevice{*found}).first->second.device;
    if (held_as.contains(device.hardware_id)) {
      device.name = held_as[device.hardware_id];
    } else if (!taken.insert(device.name).second) {
      displaced.push_back(&device);
    }
  }
  for (auto* device : displaced) {
    auto salt = device->hardware_id;
    while (taken.contains(with_digest(device->name, salt))) salt += '+';
    device->name = *taken.insert(with_digest(device->name, salt)).first;
  }
}

}  // namespace

KnownDevices merged(const KnownDevices& known, const std::vector<Device>& found,
                    const TextMap& held, const std::vector<std::string>& configured_away) {
  auto devices = by_id(known);
  for (auto& entry : devices) entry.second.present = false;
  std::vector<const Device*> added;
  for (const auto& device : found) {
    const auto entry = devices.find(device.hardware_id);
    if (entry == devices.end()) {
      added.push_back(&device);
      continue;
    }
    auto& seen_again = entry->second;
    seen_again.device.name = std::exchange(seen_again.device, device).name;
    seen_again.present = true;
  }
  std::erase_if(devices, [&](const auto& entry) {
    return !entry.second.present && !held.contains(entry.second.device.name) &&
           is_configured_away(entry.first, configured_away);
  });
  retire_replaced(devices, added, held);
  retire_unconfigured(devices, held);
  name_added(devices, added, held);
  return in_natural_order(std::move(devices));
}

HealthReport health_of_absent(const std::string& hardware_id, const HealthReports& reported,
                              const std::vector<std::string>& configured_away) {
  // The backend may know why the device is gone.
  const auto report = reported.find(hardware_id);
  if (report != reported.end() && !report->second.reason.empty())
    return {Health::unhealthy, report->second.reason};
  return {Health::unhealthy, is_configured_away(hardware_id, configured_away)
                                 ? "the device was configured away while a claim holds it"
                                 : "the device has vanished"};
}

KnownDevices reconciled(const KnownDevices& ours, const KnownDevices& stored) {
  auto devices = by_id(stored);
  std::set<std::string> names;
  for (const auto& known : stored) names.insert(known.device.name);
  for (auto known : ours) {
    const auto entry = devices.find(known.device.hardware_id);
    if (entry != devices.end()) {
      known.device.name = entry->second.device.name;
      entry->second = known;
    } else if (known.present && !names.contains(known.device.name)) {
      devices.emplace(known.device.hardware_id, known);
    }
  }
  return in_natural_order(std::move(devices));
}

std::optional<KnownDevices> load_devices(const DriverFiles& files) {
  std::optional<KnownDevices> devices;
  read_state(files.devices(), files.damaged(),
             [&](const nlohmann::json& json) { devices = json.at("devices").get<KnownDevices>(); });
  return devices;
}

void save_devices(const DriverFiles& files, const KnownDevices& devices) {
  write_state(files.devices(), {{"devices", devices}});
}

}  // namespace polydra::core
