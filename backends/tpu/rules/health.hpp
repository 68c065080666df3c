#pragma once

#include <cstdint>
#include <optional>
#include <polydra/sinks.hpp>
#include <string>
#include <vector>

#include "tpu/rules/machine.hpp"

namespace polydra::tpu {

struct MissingChip {
  int index = 0;
  /// The chip's address and its node's name, if sysfs shows both; else this is a stand-in.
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
  std::optional<std::string> notice;     ///< Of maintenance or preemption.
};

/// The worst that is wrong with each chip, missing_chips included. Healthy chips are left out.
std::vector<HealthFault> diagnose(const Machine& machine, const HealthInputs& inputs);

}  // namespace polydra::tpu
