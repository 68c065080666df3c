#pragma once

#include "core/model/device.hpp"
#include "core/util/files.hpp"

namespace polydra::core {

/// Mends or drops whatever the API server would refuse, adding a problem for each, and adds the
/// standard PCI and NUMA attributes from sysfs. One bad value must not cost a node its whole pool.
Survey validated(Survey survey, const fs::path& host_root);

/// The semantic version nearest to the text: "1.2" is 1.2.0, and "1.2.3.4" is 1.2.3+4.
std::optional<std::string> to_semver(std::string_view text);

}  // namespace polydra::core
