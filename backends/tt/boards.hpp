// Tenstorrent's products, under the names that its own Kubernetes components give them.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace polydra::tt {

inline constexpr std::uint16_t pci_vendor = 0x1e52;
inline constexpr std::uint16_t wormhole = 0x401e;
inline constexpr std::uint16_t blackhole = 0xb140;
inline constexpr std::size_t chips_per_tray = 8;

struct Board {
  std::string_view name;
  std::string_view product;  ///< In node labels.
  int type = 0;
  std::int64_t chip_memory_gib = 0;
  std::size_t functions = 1;
  std::size_t chips_per_function = 1;  ///< Any but the first is reached over Ethernet.
  std::string_view tray_buses{};       ///< On a Galaxy, each tray's first hex digit of the bus.
};

/// A chip's position in a Galaxy. Both numbers count from 1.
struct TrayPlace {
  int tray = 0;
  int location = 0;
};

/// The board that a PCI subsystem id stands for, or else the code within a serial.
Board find_board(std::uint16_t device, std::uint16_t subsystem, std::string_view serial = {});

std::optional<TrayPlace> find_tray_place(const Board& board, std::string_view address);

constexpr std::string_view family_of(std::uint16_t device) {
  return device == wormhole ? "wormhole" : device == blackhole ? "blackhole" : "unknown";
}

constexpr std::string_view arch_of(std::uint16_t device) {
  return device == wormhole ? "wormhole_b0" : family_of(device);
}

}  // namespace polydra::tt
