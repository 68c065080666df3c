#pragma once

#include "core/base/files.hpp"
#include "core/model/device.hpp"

namespace polydra::core {

/// Accepts only the full, lower-case form: "0000:04:1f.0".
bool is_pci_address(std::string_view text);

/// Reads the attribute resource.kubernetes.io/numaNode.
std::optional<std::int64_t> numa_node_of(const Device& device);

/// Returns those of Kubernetes' standard attributes that sysfs has for this PCI function.
std::map<std::string, Attribute> pci_attributes(const std::string& address,
                                                const fs::path& host_root);

/// Sanitizes or drops each value that would make the API server reject the whole pool, and adds a
/// problem for it. Also adds the standard PCI and NUMA attributes from sysfs, applies the setting
/// `shares`, and adds a problem for each need that this process does not meet.
Scan validated(Scan scan, const fs::path& host_root, std::int64_t shares = 0);

}  // namespace polydra::core
