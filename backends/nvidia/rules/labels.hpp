#pragma once

#include "nvidia/rules/offers.hpp"

namespace polydra::nvidia {

/// What the labels need from sysfs.
struct Platform {
  std::string product_name;
  /// Each GPU's PCI class, such as 0x0302.
  std::set<std::int64_t> pci_classes{};
};

/// The labels of NVIDIA's GPU feature discovery.
Host::Labels node_labels(const Machine& machine, const Settings& settings,
                         const Platform& platform);

}  // namespace polydra::nvidia
