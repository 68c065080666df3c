#pragma once

#include "nvidia/hook/mounts.hpp"

namespace polydra::nvidia::hook {

/// Covers the container's /proc/driver/nvidia/params with a copy that says `ModifyDeviceFiles: 0`,
/// so that NVIDIA's libraries make no nodes for GPUs that the container was not given.
void cover_params(const Descriptor& root, const MountTable& mounts);

}  // namespace polydra::nvidia::hook
