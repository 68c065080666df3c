// The TPU chips that exist, and the names that they are sold under.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace polydra::tpu {

constexpr std::uint16_t google_vendor = 0x1ae0;

/// One kind of silicon.
struct Family {
  std::string_view name;
  std::uint16_t pci_device = 0;
  std::uint16_t pci_subsystem = 0;  ///< 0 where the device id is enough.
  std::string_view usual_accelerator;
  int memory_gib = 0;
  int cores = 2;                ///< Per chip, as counted in a type such as "v4-8".
  int axes = 3;                 ///< The number of axes that a slice has.
  int longest_axis = 0;         ///< The longest axis that a slice with two axes may have.
  bool wraps_by_axis = false;   ///< An axis of the longest length is a ring.
  bool ici_resiliency = false;  ///< Cubes can route around a broken link.
  bool flat_default = false;    ///< With no topology stated, a host is 2x2, as in Google's driver.
  bool needs_vfio = false;
  bool needs_vbar = false;      ///< libtpu does not start without Google's vbar control agent.
  bool multi_function = false;  ///< A chip is all the PCI functions of a slot, however many.
  /// Chips are ranked by NUMA node, and containers with part of a host can be hosts of a slice.
  bool chiplets = false;
  bool separate_cores = false;  ///< libtpu shows each core as a device.
};

struct Accelerator {
  std::string name;                ///< "tpu-v5-lite-podslice"
  std::string generation;          ///< "v5litepod"
  const Family* family = nullptr;  ///< Null for a generation newer than this catalog.

  /// Its family, or what is assumed of a newer one.
  [[nodiscard]] const Family& traits() const;
};

std::span<const Family> families();

/// Returns null if the ids identify no family.
const Family* find_family(std::uint16_t pci_device, std::uint16_t pci_subsystem);

bool is_known_tpu(std::uint16_t pci_device);

/// False for Google's disks, network cards and phone chips. Any other id may be a new TPU.
bool may_be_tpu(std::uint16_t pci_device);

std::optional<Accelerator> find_accelerator(std::string_view name);

/// Lists the accelerator names, for messages.
std::string accelerator_names();

/// The accelerator name for a Cloud TPU type such as "v6e-16". An unknown type stays as it is.
std::string accelerator_of_type(std::string_view type);

}  // namespace polydra::tpu
