// The runtime runs the container hook from the machine's own files, so the backend puts it there.
#pragma once

#include "nvidia/driver/root.hpp"

namespace polydra::nvidia {

/// The agent and the machine see it at the same path. `setting` is a directory, or empty.
Path hook_path(const Host& host, const Path& setting);

/// Writes the program that this library carries, unless the file has it already.
void install_hook(const Path& path);

}  // namespace polydra::nvidia
