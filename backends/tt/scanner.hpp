#pragma once

#include <mutex>
#include <polydra/common/health.hpp>

#include "common/pci_bus.hpp"
#include "tt/fabric/fabric.hpp"
#include "tt/machine.hpp"
#include "tt/mesh_descriptor.hpp"
#include "tt/probe.hpp"
#include "tt/settings.hpp"

namespace polydra::tt {

/// Finds the chips and checks their health, against what earlier scans found. Thread-safe.
class DeviceScanner {
 public:
  DeviceScanner(Host host, Settings settings);

  Machine scan();
  /// Whether a chip's health or identity is not what the last scan found. This costs much less than
  /// a scan.
  bool has_changed();

 private:
  void check_health(std::vector<Chip>& chips);
  void check_temperature(Chip& chip);
  void add_wiring(Machine& machine, bool chip_replaced);

  Host host_;
  Settings settings_;
  std::mutex mutex_;
  /// The results of the last scan. The probes are keyed by PCI address.
  std::map<std::string, Probe> probes_;
  std::vector<Chip> chips_;
  common::PciBus bus_;
  common::SlotTable slots_;
  common::Heartbeats heartbeats_;
  std::set<std::string> too_hot_;
  std::optional<Fabric> fabric_;
  MeshDescriptor mesh_descriptor_;
  std::map<int, int> inherited_numbers_;
};

}  // namespace polydra::tt
