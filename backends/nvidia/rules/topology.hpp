// How well GPUs are connected to each other.
#pragma once

#include "nvidia/rules/machine.hpp"

namespace polydra::nvidia {

/// For each GPU that NVLink joins to another, by UUID, the lowest PCI address of all that it
/// reaches.
std::map<std::string, std::string> nvlink_groups(const Machine& machine);

/// The sum over all pairs, scored as NVIDIA's device plugin scores them.
std::int64_t affinity(const Machine& machine, const std::vector<std::string>& hardware_ids);

}  // namespace polydra::nvidia
