#pragma once

#include <cstdint>
#include <optional>
#include <polydra/sinks.hpp>
#include <string>
#include <vector>

#include "tpu/rules/machine.hpp"

namespace polydra::tpu {

/// A chip that the host should have, but whose nodes have never appeared. It is published as
/// unhealthy, so that a claim for all chips waits instead of taking the rest.
struct MissingChip {
  int index = 0;
  /// The chip's address and its node's name, if sysfs shows both; otherwise a placeholder.
  std::string id, name;
  std::string reason;

  [[nodiscard]] bool is_placeholder() const { return id == name; }
};

std::vector<MissingChip> find_missing_chips(const Machine& machine);

struct HealthFault {
  std::string chip_id;
  Health health = Health::unhealthy;
  std::string reason;
};

struct HealthInputs {
  std::int64_t now = 0;                  ///< In Unix seconds.
  std::int64_t fatal_error_seconds = 0;  ///< How long a fatal PCIe error counts against a chip.
  std::optional<std::string> notice;     ///< The cloud's notice of maintenance or preemption.
};

/// The worst fault of each chip, missing chips included. Healthy chips are left out.
std::vector<HealthFault> diagnose(const Machine& machine, const HealthInputs& inputs);

}  // namespace polydra::tpu
