#pragma once

#include "core/base/files.hpp"
#include "core/model/device.hpp"

namespace polydra::core {

/// Sanitizes or drops each value that would make the API server reject the whole pool, and adds a
/// problem for it. Also adds the standard PCI and NUMA attributes from sysfs.
Scan validated(Scan scan, const fs::path& host_root);

}  // namespace polydra::core
