// Every device that a driver has seen and not retired, and the name that is bound to each.
#pragma once

#include <ctime>

#include "core/config/values.hpp"
#include "core/model/device.hpp"
#include "core/model/state/layout.hpp"

namespace polydra::core {

struct KnownDevice {
  Device device;
  bool present = true;
  HealthReport health{};
  /// Another card has taken this PCI slot, so the device is kept only while a claim holds it.
  bool replaced = false;
  /// When it came to have this health; 0 if it has always been healthy, or that is not known.
  std::time_t since = 0;
  bool operator==(const KnownDevice&) const = default;
};

/// Sorted by name, with chip-2 before chip-10. The scheduler allocates in this order.
using KnownDevices = std::vector<KnownDevice>;

/// Merges a scan's devices into the known ones, which keep their names and health. `held` maps the
/// names in claim records to hardware ids, and those names stay bound to their hardware too.
KnownDevices merged(const KnownDevices& known, const std::vector<Device>& found,
                    const TextMap& held, const std::vector<std::string>& configured_away = {});

/// The health of a device that the scan does not list.
HealthReport health_of_absent(const std::string& hardware_id, const HealthReports& reported,
                              const std::vector<std::string>& configured_away);

/// Adopts the names that another process has stored, and drops the devices that it has forgotten.
KnownDevices reconciled(const KnownDevices& ours, const KnownDevices& stored);

/// The caller of these two must hold the lock DriverFiles::files_lock.
std::optional<KnownDevices> load_devices(const DriverFiles& files);
void save_devices(const DriverFiles& files, const KnownDevices& devices);

}  // namespace polydra::core
