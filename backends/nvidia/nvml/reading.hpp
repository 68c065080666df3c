// Reads a GPU through NVML, and changes nothing.
#pragma once

#include "nvidia/nvml/library.hpp"
#include "nvidia/rules/machine.hpp"

namespace polydra::nvidia::nvml {

/// Each GPU's handle, by PCI address.
using Peers = std::map<std::string, Device>;

/// Takes a GPU with its UUID, address and index, or as the last scan left it, and reads the rest.
/// If that fails, it keeps what it had and says why.
Gpu read_gpu(const Library& library, Device device, Gpu gpu, const Peers& peers,
             bool wants_profiles);

/// Nothing if NVML does not tell.
std::optional<MigMode> read_mig_mode(Query& query);

/// Includes instances that have no compute instance. Sets the query's failure if one may be
/// missing.
std::vector<nvidia::GpuInstance> read_instances(Query& query,
                                                const std::vector<MigProfile>& profiles);

}  // namespace polydra::nvidia::nvml
