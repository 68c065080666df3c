#pragma once

#include "common/heartbeats.hpp"
#include "tt/fabric/follower.hpp"
#include "tt/machine.hpp"
#include "tt/settings.hpp"

namespace polydra::tt {

/// Finds the chips and judges their health, with what it remembers of earlier looks.
class Surveyor {
 public:
  Surveyor(Host host, Settings settings);

  Machine survey();

 private:
  void check_temperature(Chip& chip);
  void add_wiring(Machine& machine, bool chip_replaced);

  Host host_;
  Settings settings_;
  common::Roster roster_;
  common::Heartbeats heartbeats_;
  std::set<std::string> too_hot_;
  std::optional<FabricFollower> fabric_;
};

}  // namespace polydra::tt
