#pragma once

#include <cstdint>
#include <optional>
#include <polydra/sinks.hpp>
#include <string>
#include <vector>

#include "tpu/rules/machine.hpp"

namespace polydra::tpu {

struct Ailment {
  std::string chip_id;
  Health health = Health::unhealthy;
  std::string reason;
};

struct Circumstances {
  std::int64_t now = 0;                  ///< In Unix seconds.
  std::int64_t fatal_error_seconds = 0;  ///< How long a fatal PCIe error counts against a chip.
  std::optional<std::string> notice;     ///< Of maintenance or preemption.
};

/// The worst that is wrong with each chip, absentees included. Healthy chips are left out.
std::vector<Ailment> diagnose(const Machine& machine, const Circumstances& circumstances);

}  // namespace polydra::tpu
