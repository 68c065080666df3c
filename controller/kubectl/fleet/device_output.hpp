// What `kubectl polydra devices` prints.
#pragma once

#include "controller/kubectl/fleet/devices.hpp"

namespace polydra::controller::kubectl::fleet {

struct DeviceTable {
  std::string text{};
  /// How many partitions and trays have no row of their own.
  std::size_t folded = 0;
};

/// Unless `all` is set, a partition or a tray gets a row only to say what its chips' rows do not.
DeviceTable devices_table(const std::vector<Device>& devices, bool all, std::time_t now);

/// Gives `write` the list in pieces, so that its reader can start early. Scripts depend on these
/// fields, so never rename or remove one.
void write_devices_json(const std::vector<Device>& devices,
                        const std::function<void(std::string_view)>& write);

}  // namespace polydra::controller::kubectl::fleet
