// How near PCI functions are to each other, for traffic between them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace polydra::common {

struct Locality {
  /// The address of the bridge nearest the CPU. Functions with any common bridge share this one.
  std::string root_port;
  std::optional<std::int64_t> socket;
};

Locality read_locality(const std::filesystem::path& host_root,
                       const std::filesystem::path& pci_dir);

/// 30 below one bridge, 20 on one CPU socket, 10 across sockets, 0 if that is not known.
inline std::int64_t nearness(const Locality& a, const Locality& b) {
  if (!a.root_port.empty() && a.root_port == b.root_port) return 30;
  if (!a.socket || !b.socket) return 0;
  return a.socket == b.socket ? 20 : 10;
}

}  // namespace polydra::common
