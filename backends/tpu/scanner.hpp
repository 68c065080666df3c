#pragma once

#include <optional>
#include <polydra/common/state_file.hpp>
#include <polydra/host.hpp>
#include <string>
#include <vector>

#include "common/pci_bus.hpp"
#include "tpu/rules/health.hpp"
#include "tpu/rules/machine.hpp"
#include "tpu/rules/persisted_state.hpp"
#include "tpu/settings.hpp"
#include "tpu/sources.hpp"

namespace polydra::tpu {

struct Scan {
  Machine machine;  ///< It has no slots on a node that has no chips.
  std::vector<HealthFault> faults;
  std::vector<std::string> problems;
  KeyValues labels;
};

/// Combines the hardware, the sources and the persisted state. Not thread-safe.
class DeviceScanner {
 public:
  DeviceScanner(Host host, const Settings& settings);

  /// Throws std::runtime_error if there are chips that cannot be described.
  Scan scan();

 private:
  void save_state(std::vector<std::string>& problems);
  void watch_chips(const Hardware& hardware) const;
  void log_slice(const MergedFacts& merged, const Slice& slice);

  Host host_;
  const Settings& settings_;
  Sources sources_;
  common::PciBus bus_;
  common::StateFile state_file_;
  PersistedState state_;
  std::optional<PersistedState> saved_state_;
  std::vector<std::string> logged_;
};

}  // namespace polydra::tpu
