#include "core/devices/maintenance/stored_devices.hpp"

#include "core/base/locks.hpp"
#include "core/base/text.hpp"
#include "core/devices/maintenance/refusal.hpp"
#include "core/model/state/saved_backend.hpp"

namespace polydra::core {

KnownDevices stored_devices(const DriverFiles& files) {
  const auto lock = FileLock::take(files.files_lock());
  return load_devices(files).value_or(KnownDevices());
}

DeviceName find_stored_device(const fs::path& state_dir, const std::string& given) {
  std::vector<std::string> all;
  std::vector<std::string> matches;
  for (const auto& driver : stored_drivers(state_dir)) {
    for (const auto& known : stored_devices({state_dir, driver})) {
      all.push_back(known.device.name);
      const auto full_name = driver + "/" + known.device.name;
      if (given == known.device.name || given == full_name) matches.push_back(full_name);
    }
  }
  if (matches.size() > 1)
    throw MaintenanceRefusal(MaintenanceOutcome::no_such_device,
                             "several drivers have {}; name one of {}", given, join(matches));
  if (matches.empty()) {
    throw MaintenanceRefusal(MaintenanceOutcome::no_such_device, "no device {} is known in {}{}",
                             quote(given), state_dir.native(),
                             all.empty() ? "" : "; the nearest is " + nearest(given, all));
  }
  const auto parts = split(matches[0], '/');
  return {parts[0], parts[1]};
}

}  // namespace polydra::core
