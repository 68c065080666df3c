// Chips that the host should have, but whose nodes have never appeared. They are published all the
// same, as unhealthy, so that a claim for all chips waits instead of taking the rest.
#pragma once

#include <string>
#include <vector>

#include "tpu/rules/machine.hpp"

namespace polydra::tpu {

struct Absentee {
  int index = 0;
  /// Where sysfs does not show the chip's own, these two last only until its node appears.
  std::string id, name;
  std::string pci_address;  ///< Empty if it was never on the bus.
  std::string reason;
};

std::vector<Absentee> find_absentees(const Machine& machine);

}  // namespace polydra::tpu
