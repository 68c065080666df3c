// Finds the chips in /dev and sysfs.
#pragma once

#include <filesystem>

#include "tpu/rules/hardware.hpp"

namespace polydra::tpu {

/// Without a node that could be a TPU's, the bus is read only if `expect_chips`. Thread-safe.
Hardware discover(const std::filesystem::path& host_root, bool expect_chips);

/// Those chips of an earlier discovery, if sysfs still puts each behind the same nodes. It takes a
/// few system calls where discovering takes hundreds.
std::optional<Hardware> confirm(const std::filesystem::path& host_root,
                                const std::vector<const Chip*>& chips);

}  // namespace polydra::tpu
