// What the kernel module tells without NVML.
#pragma once

#include <polydra/host.hpp>

#include "nvidia/rules/machine.hpp"

namespace polydra::nvidia {

/// The value in the line "KEY: VALUE" of a file of the machine; empty if there is none.
std::string proc_value(const Host& host, const std::filesystem::path& file, std::string_view key);

/// The GPUs that the module serves, with their addresses and whatever else it can still read.
std::vector<Gpu> gpus_in_procfs(const Host& host);

/// The major number of each character device driver, by name.
std::map<std::string, std::uint32_t> character_majors(const Host& host);

/// The minor number of the node that gives access to a GPU instance, or to a compute instance in
/// it.
std::optional<std::uint32_t> capability_minor(const Host& host, std::uint32_t gpu_minor,
                                              std::uint32_t gpu_instance,
                                              std::optional<std::uint32_t> compute_instance);

std::string boot_id(const Host& host);

}  // namespace polydra::nvidia
