#pragma once

#include <mutex>
#include <polydra/host.hpp>

#include "common/health.hpp"
#include "furiosa/machine.hpp"
#include "furiosa/probe.hpp"

namespace polydra::furiosa {

/// Finds the cards and judges their health, with what it remembers of earlier looks. Thread-safe.
class DeviceScanner {
 public:
  explicit DeviceScanner(Host host);

  Machine scan();
  /// Whether a card's health is not what the last scan found. Much cheaper than one.
  bool has_changed();

 private:
  void check_health(std::vector<Card>& cards);

  Host host_;
  std::mutex mutex_;
  /// These two are as of the last scan. Probes are by address.
  std::map<std::string, std::optional<Probe>> probes_;
  std::vector<Card> cards_;
  common::SlotTable slots_;
  common::Heartbeats heartbeats_;
};

}  // namespace polydra::furiosa
