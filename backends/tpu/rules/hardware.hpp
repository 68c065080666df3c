// What /dev and sysfs show at one moment.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace polydra::tpu {

/// The address of the first function in the same PCI slot.
inline std::string first_function_of(const std::string& address) {
  return address.substr(0, address.rfind('.')) + ".0";
}

struct Chip {
  std::string id;             ///< Its PCI address, or else its node's path below /dev.
  std::string pci_address;    ///< Empty if sysfs does not say.
  std::optional<int> number;  ///< Of its first accel node or VFIO group.
  std::optional<int> numa_node;
  std::vector<std::string> nodes;  ///< Empty unless each of its functions has one.
  int functions = 1;
  bool on_bus = false;
  std::string driver;  ///< Empty unless each of its functions has one.
  std::optional<std::int64_t> fatal_errors;
  std::string status;  ///< The accel driver's word for it, such as "ALIVE".

  [[nodiscard]] bool uses_vfio() const {
    return !nodes.empty() && nodes.front().starts_with("/dev/vfio/");
  }
  [[nodiscard]] std::string node_name() const {
    return nodes.empty() ? "" : nodes.front().substr(nodes.front().rfind('/') + 1);
  }
};

struct Hardware {
  std::vector<Chip> chips;  ///< Those on the bus without a node too.
  /// Chips on the bus, where sysfs does not say which of them is behind which accel node.
  int unmatched_functions = 0;
  std::uint16_t pci_device = 0;  ///< 0 if not known.
  std::uint16_t pci_subsystem = 0;
  bool has_vfio_control = false;
  std::vector<std::string> unreadable;  ///< Addresses behind a node, whose ids cannot be read.
  std::vector<std::string> problems;

  [[nodiscard]] const Chip* find(const std::string& id) const {
    for (const auto& chip : chips) {
      if (chip.id == id) return &chip;
    }
    return nullptr;
  }
};

}  // namespace polydra::tpu
