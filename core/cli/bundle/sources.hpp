// What `polydra bundle` reads from the machine itself.
#pragma once

#include "core/base/json.hpp"
#include "core/model/settings/config.hpp"

namespace polydra::core {

/// The attributes of a PCI device that are safe to read. Null if sysfs has no such device.
Json pci_attributes(const fs::path& host_root, const std::string& address);

/// The strings in each enabled backend's library and in its modules, one to a line.
std::string backend_messages(const Config& config);

/// The latest lines of polydra.service. Throws if there are none.
std::string journal_lines(const fs::path& host_root);

}  // namespace polydra::core
