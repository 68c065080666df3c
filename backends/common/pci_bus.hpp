// A scan of the PCI bus with libpci, which the SDK does not depend on.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <polydra/common/pci.hpp>
#include <string>
#include <vector>

namespace polydra::common {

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

}  // namespace polydra::common
