// Chips that the host should have, but whose nodes have never appeared. They are published all the
// same, as unhealthy, so that a claim for all chips waits instead of taking the rest.
#pragma once

#include <string>
#include <vector>

#include "tpu/rules/machine.hpp"

namespace polydra::tpu {

struct Absentee {
  int index = 0;
  /// The chip's address and its node's name, if sysfs shows both; else this is a stand-in.
  std::string id, name;
  std::string reason;

  [[nodiscard]] bool is_stand_in() const { return id == name; }
};

std::vector<Absentee> find_absentees(const Machine& machine);

}  // namespace polydra::tpu
