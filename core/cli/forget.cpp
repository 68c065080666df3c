// `polydra devices forget` and `polydra claims forget`. Both take the locks of the stored state, so
// they work with or without a running agent.
#include <algorithm>

#include "core/base/text.hpp"
#include "core/claims/cdi/claim_specs.hpp"
#include "core/claims/store/kubelet_checkpoints.hpp"
#include "core/claims/store/ledger.hpp"
#include "core/cli/commands.hpp"
#include "core/devices/maintenance/cordons.hpp"
#include "core/devices/maintenance/stored_devices.hpp"
#include "core/model/state/saved_backend.hpp"

namespace polydra::core {

int forget_device(const Config& config, const std::string& name) {
  const auto found = find_stored_device(config.state_dir, name);
  const auto& driver = found.driver;
  const auto& device = found.device;
  const DriverFiles files(config.state_dir, driver);
  for (const auto& record : Ledger(files, read_boot_id(config.host_root)).all()) {
    if (std::ranges::any_of(record.devices,
                            [&](const HeldDevice& held) { return held.name == device; })) {
      throw Error("{} is held by claim {} (UID {}); {}", device, record.claim.label(),
                  record.claim.uid,
                  record.phase == Phase::released ? "see polydra claims forget --skip-cleanup"
                                                  : "delete its pods first");
    }
  }
  std::optional lock = FileLock::take(files.files_lock());
  auto devices = load_devices(files).value_or(KnownDevices());
  if (std::erase_if(devices, [&](const auto& known) {
        return known.device.name == device && !known.present;
      }) == 0) {
    throw Error(
        "{} is present, and only a vanished device can be forgotten; to stop offering it, "
        "cordon it",
        device);
  }
  save_devices(files, devices);
  lock.reset();
  update_cordons(config.state_dir, [&](StoredCordons& stored) { stored.erase({driver, device}); });
  fmt::print("forgot {} of {}\n", device, driver);
  return 0;
}

int forget_claim(const Config& config, const std::string& uid, bool skip_cleanup) {
  const auto kubelet = read_kubelet_state(config.kubernetes.kubelet_dir, "");
  if (kubelet && kubelet->contains(uid)) {
    throw Error("the kubelet still uses claim {}; delete its pods instead",
                kubelet->at(uid).ref.label());
  }
  bool found = false;
  for (const auto& driver : stored_drivers(config.state_dir)) {
    Ledger ledger({config.state_dir, driver}, read_boot_id(config.host_root));
    const auto record = ledger.find(uid);
    if (!record) continue;
    found = true;
    if (skip_cleanup) {
      ClaimSpecs(config.cdi_dir, driver, config.node_name).remove(*record);
      ledger.erase(uid);
      fmt::print("erased claim {} of {}; its devices go to the next pod without cleanup\n", uid,
                 driver);
    } else if (record->phase == Phase::released) {
      throw Error(
          "claim {} is released already, and waits for the backend of {} to clean up; if that "
          "can never succeed, add --skip-cleanup",
          uid, driver);
    } else {
      ledger.mark_released(uid);
      fmt::print("released claim {} of {}; the agent cleans up its devices\n", uid, driver);
    }
  }
  if (!found) throw Error("no claim has the UID {} in {}", quote(uid), config.state_dir.native());
  return 0;
}

}  // namespace polydra::core
