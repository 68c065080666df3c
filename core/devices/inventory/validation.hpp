#pragma once

#include "core/base/files.hpp"
#include "core/model/device.hpp"

namespace polydra::core {

/// Mends or drops whatever the API server would refuse, adding a problem for each, and adds the
/// standard PCI and NUMA attributes from sysfs. One bad value must not cost a node its whole pool.
Scan validated(Scan scan, const fs::path& host_root);

}  // namespace polydra::core
