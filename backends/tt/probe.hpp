// What the kernel driver shows of one chip. All of it is read from sysfs, because opening a node
// would power the chip up.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <polydra/host.hpp>
#include <string>

namespace polydra::tt {

struct Probe {
  std::optional<int> number;        ///< The N of /dev/tenstorrent/N, while the driver is bound.
  std::filesystem::path directory;  ///< Holds the tt_* attributes.
  bool has_node = false;
  /// These three are empty unless the chip gave a valid value.
  std::string asic_id;
  std::string serial;
  std::string firmware;
  std::string fault;         ///< Why it does not answer; empty if it does.
  bool needs_reset = false;  ///< The fault is one that a reset may cure.

  bool operator==(const Probe&) const = default;
};

Probe probe_chip(const Host& host, const std::string& address);

inline std::string node_path(int number) { return "/dev/tenstorrent/" + std::to_string(number); }

}  // namespace polydra::tt
