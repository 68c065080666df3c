// The driver's files that a container needs.
#pragma once

#include <map>
#include <set>

#include "nvidia/driver/root.hpp"

namespace polydra::nvidia {

/// Maps paths in the container to paths on the machine.
using FileMounts = std::map<Path, Path>;

struct DriverFiles {
  /// Each under its own name, its SONAME, and any other by which programs open it.
  FileMounts libraries{};
  /// Programs, firmware, and the files of the graphics stack.
  FileMounts others{};
  FileMounts sockets{};
  /// In the container. Empty if the driver has no libcuda.
  Path libcuda_directory{};
  /// Where a change may change all this, as this process sees them.
  std::set<Path> watched{};
};

DriverFiles find_driver_files(const Host& host, const Driver& driver, const std::string& version);

}  // namespace polydra::nvidia
