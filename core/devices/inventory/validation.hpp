#pragma once

#include "core/model/device.hpp"
#include "core/base/files.hpp"

namespace polydra::core {

/// Mends or drops whatever the API server would refuse, adding a problem for each, and adds the
/// standard PCI and NUMA attributes from sysfs. One bad value must not cost a node its whole pool.
Survey validated(Survey survey, const fs::path& host_root);

}  // namespace polydra::core
