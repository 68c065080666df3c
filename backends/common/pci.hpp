// The PCI functions of a machine, read from sysfs. Configuration space is never touched, because
// reading it wakes a sleeping device.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <polydra/host.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace polydra::common {

struct PciFunction {
  std::string address;  ///< "0000:04:00.0"; empty if its directory is not named so.
  std::filesystem::path directory;
  std::uint16_t vendor = 0;
  std::uint16_t device = 0;
  std::uint16_t subsystem_device = 0;
  std::optional<int> numa_node;
  std::optional<int> iommu_group;
  std::string driver;                        ///< Empty if none is bound.
  std::optional<std::int64_t> fatal_errors;  ///< Counted by AER since the function appeared.
};

struct PciScan {
  std::vector<PciFunction> functions;  ///< In address order.
  std::vector<std::string> problems;   ///< The vendor's functions that could not be read.
};

/// Finds one vendor's functions. Not thread-safe.
class PciBus {
 public:
  PciBus(const std::filesystem::path& host_root, std::uint16_t vendor)
      : directory_(host_root / "sys/bus/pci"), vendor_(vendor) {}

  /// Other vendors' functions are read only once, so on an unchanged host without this vendor's
  /// hardware a scan lists one directory. A machine without a PCI bus has no functions.
  PciScan scan();

 private:
  std::filesystem::path directory_;
  std::uint16_t vendor_;
  /// The inode numbers of other vendors' entries, by address. Hot-plug gives an entry a new inode.
  std::map<std::string, std::uint64_t> foreign_;
};

inline std::filesystem::path pci_dir(const Host& host, const std::string& address) {
  return host.machine_path("/sys/bus/pci/devices") / address;
}

/// The function behind any path to its directory, such as a class device's "device" link.
/// A function that is among `scanned` is not read again.
std::optional<PciFunction> read_pci_function(const std::filesystem::path& directory,
                                             const std::vector<PciFunction>& scanned);

bool is_pci_address(std::string_view text);

/// The total in one of the kernel's aer_dev_* files.
std::optional<std::int64_t> parse_aer_total(std::string_view content);

/// Where a function is attached, which decides how fast traffic between two functions is.
struct Locality {
  /// The address of the bridge nearest the CPU. Functions with any common bridge share this one.
  std::string root_port;
  std::optional<std::int64_t> socket;
};

Locality read_locality(const std::filesystem::path& host_root,
                       const std::filesystem::path& pci_dir);

/// Scores 30 below one bridge, 20 on one CPU socket, 10 across sockets, and 0 if that is unknown.
inline std::int64_t nearness(const Locality& a, const Locality& b) {
  if (!a.root_port.empty() && a.root_port == b.root_port) return 30;
  if (!a.socket || !b.socket) return 0;
  return a.socket == b.socket ? 20 : 10;
}

}  // namespace polydra::common
