// CUDA's forward compatibility: an image may bring a newer libcuda than the driver has.
#pragma once

#include "nvidia/hook/libraries.hpp"

namespace polydra::nvidia::hook {

inline constexpr std::string_view cuda_compat_directory = "/usr/local/cuda/compat";

/// The libraries in that directory, or none unless its libcuda should replace the driver's.
std::vector<Library> cuda_compat_libraries(const Image& image, std::string_view driver_version);

}  // namespace polydra::nvidia::hook
