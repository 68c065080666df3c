// The node's cordons. They are stored in state_dir, so that they outlast the agent, a reboot and
// the Node object. Commands and agents change them alike, and each agent follows the file.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "core/devices/inventory/snapshot.hpp"
#include "core/devices/maintenance/stored_devices.hpp"
#include "core/kube/maintenance.hpp"

namespace polydra::core {

struct StoredCordons {
  /// By driver. Only the devices that were named are here, and not the rest that they cover.
  std::map<std::string, Cordons> drivers{};
  /// The ids of the latest requests that an agent has taken up, the oldest first.
  std::vector<std::string> requests{};
  /// By the request's id, so that the next agent can send an answer that was lost with the last.
  TextMap answers{};
  /// By DRIVER/NAME, the chips of a cordoned partition or tray, which may cease to exist before
  /// them.
  std::map<std::string, std::vector<std::string>> chips{};
  /// By DRIVER/NAME, the PCI_ADDRESS/HARDWARE_ID of any other cordoned device, whose place others
  /// may take.
  TextMap places{};

  /// Returns whether the device had a cordon.
  bool erase(const DeviceName& name);
  /// What a Snapshot takes: the driver's cordons, each also under its chips' names or its place.
  [[nodiscard]] Cordons of(const std::string& driver) const;
};

StoredCordons parse_stored_cordons(const nlohmann::json& json);

/// Takes no lock. A damaged file is set aside, and its cordons are lost.
StoredCordons load_cordons(const fs::path& state_dir);

/// Changes the file durably and under its lock. If `change` throws, the file stays as it was.
void update_cordons(const fs::path& state_dir, const std::function<void(StoredCordons&)>& change);

/// Notes that the request is taken up. Returns false if it was before. `on_node` are the requests
/// that the Node has now, which must not be forgotten.
bool take_request(StoredCordons& stored, const std::string& id,
                  const std::vector<MaintenanceRequest>& on_node);

/// Cordons or uncordons one of a driver's `devices`, and returns a sentence that says what is so
/// now. Throws if that is refused.
std::string apply_to_cordons(StoredCordons& stored, const DeviceName& name,
                             const KnownDevices& devices, const MaintenanceRequest& request);

/// The cordon of each device that one covers.
Cordons widened(const Cordons& cordons, const KnownDevices& devices);

/// Finds the request's device among the stored ones, and applies the request to `stored`. The
/// answer has no holders yet. Throws if the request is refused.
MaintenanceAnswer change_cordon(StoredCordons& stored, const fs::path& state_dir,
                                const MaintenanceRequest& request);

}  // namespace polydra::core
