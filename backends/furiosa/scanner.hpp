#pragma once

#include <mutex>
#include <polydra/common/health.hpp>
#include <polydra/host.hpp>

#include "common/pci_bus.hpp"
#include "furiosa/machine.hpp"
#include "furiosa/probe.hpp"

namespace polydra::furiosa {

/// Finds the cards and checks their health, against what earlier scans found. Thread-safe.
class DeviceScanner {
 public:
  explicit DeviceScanner(Host host);

  Machine scan();
  /// Whether a card's health is not what the last scan found. This costs much less than a scan.
  bool has_changed();

 private:
  void check_health(std::vector<Card>& cards);

  Host host_;
  std::mutex mutex_;
  /// The results of the last scan. The probes are keyed by PCI address.
  std::map<std::string, std::optional<Probe>> probes_;
  std::vector<Card> cards_;
  common::PciBus bus_;
  common::SlotTable slots_;
  common::Heartbeats heartbeats_;
};

}  // namespace polydra::furiosa
