// How much of each chip each pod holds, so that usage can be summed in chips.
#pragma once

#include <array>

#include "core/status/report/report.hpp"

namespace polydra::core {

/// The backend, the chip, the namespace and the pod.
using ChipHolding = std::array<std::string, 4>;

/// A partition counts as its part of the chip's counters, and a share as the largest part that it
/// has of any capacity. Pods with one claim split it evenly. Admin access counts for nothing.
std::map<ChipHolding, double> chip_usage(const std::vector<DeviceReport>& devices);

}  // namespace polydra::core
