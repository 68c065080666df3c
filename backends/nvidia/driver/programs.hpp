// The driver's own programs, for what NVML has no call for.
#pragma once

#include "nvidia/driver/root.hpp"

namespace polydra::nvidia {

/// Throws with the program's own words if it fails.
void run_nvidia_smi(const Driver& driver, const std::vector<std::string>& arguments);

/// Loads nvidia-uvm with nvidia-modprobe. Throws likewise.
void load_uvm_module(const Driver& driver);

}  // namespace polydra::nvidia
