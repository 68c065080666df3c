// Finds the chips in /dev and sysfs.
#pragma once

#include <filesystem>

#include "common/pci_bus.hpp"
#include "tpu/rules/hardware.hpp"

namespace polydra::tpu {

/// If no node could be a TPU's, the bus is scanned only if `expect_chips` is set.
Hardware discover(const std::filesystem::path& host_root, common::PciBus& pci, bool expect_chips);

/// Returns these chips of an earlier discovery, if sysfs still puts each behind the same nodes.
/// That takes a few system calls, where discovering takes hundreds.
std::optional<Hardware> confirm(const std::filesystem::path& host_root,
                                const std::vector<const Chip*>& chips);

}  // namespace polydra::tpu
