#pragma once

#include "core/base/files.hpp"
#include "core/model/device.hpp"

namespace polydra::core {

/// Says what this process lacks of the need, and how to grant it. A backend's process has the same
/// privileges. A path that does not exist is the backend's to report.
std::optional<std::string> unmet(const Need& need, const fs::path& host_root);

}  // namespace polydra::core
