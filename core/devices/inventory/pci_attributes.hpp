#pragma once

#include "core/base/files.hpp"
#include "core/model/device.hpp"

namespace polydra::core {

/// In full and in lower case: "0000:04:1f.0".
bool is_pci_address(std::string_view text);

/// From its standard attribute.
std::optional<std::int64_t> numa_node_of(const Device& device);

/// Kubernetes' standard attributes for a PCI function, less those that sysfs does not know.
std::map<std::string, Attribute> pci_attributes(const std::string& address,
                                                const fs::path& host_root);

}  // namespace polydra::core
