// Every device that a driver has seen and not retired, and the name that is bound to each.
#pragma once

#include <set>

#include "core/config/options.hpp"
#include "core/model/device.hpp"
#include "core/model/state/layout.hpp"

namespace polydra::core {

struct KnownDevice {
  Device device;
  bool present = true;
  HealthReport health{};
  /// Another card has taken its slot, and it stays only while it is held.
  bool replaced = false;
  bool operator==(const KnownDevice&) const = default;
};

/// In natural order of their names, chip-2 before chip-10, which is the order of allocation.
using KnownDevices = std::vector<KnownDevice>;

/// Lays what was just found over what is known. Health is carried over.
/// `held` maps the names in claims' records to their hardware ids, which binds them too.
KnownDevices merged(const KnownDevices& known, const std::vector<Device>& found,
                    const TextMap& held);

/// Takes over what another process has stored: its names, and which devices it has forgotten.
KnownDevices reconciled(const KnownDevices& ours, const KnownDevices& stored);

/// The caller of either holds the files lock.
std::optional<KnownDevices> load_devices(const DriverFiles& files);
void save_devices(const DriverFiles& files, const KnownDevices& devices);

}  // namespace polydra::core
