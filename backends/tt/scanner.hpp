#pragma once

#include <mutex>

#include "common/health.hpp"
#include "tt/fabric/watcher.hpp"
#include "tt/machine.hpp"
#include "tt/probe.hpp"
#include "tt/settings.hpp"

namespace polydra::tt {

/// Finds the chips and judges their health, with what it remembers of earlier looks. Thread-safe.
class DeviceScanner {
 public:
  DeviceScanner(Host host, Settings settings);

  Machine scan();
  /// Whether a chip's health or identity is not what the last scan found. Much cheaper than one.
  bool has_changed();

 private:
  void check_health(std::vector<Chip>& chips);
  void check_temperature(Chip& chip);
  void add_wiring(Machine& machine, bool chip_replaced);

  Host host_;
  Settings settings_;
  std::mutex mutex_;
  /// These two are as of the last scan. Probes are by address.
  std::map<std::string, Probe> probes_;
  std::vector<Chip> chips_;
  common::SlotTable slots_;
  common::Heartbeats heartbeats_;
  std::set<std::string> too_hot_;
  std::optional<FabricWatcher> fabric_;
};

}  // namespace polydra::tt
