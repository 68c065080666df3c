// The kinds of Tenstorrent boards, and a host's hardware as one scan found it.
#pragma once

#include <cstdint>
#include <optional>
#include <polydra/sinks.hpp>
#include <string_view>

#include "common/pci.hpp"
#include "common/slot_table.hpp"
#include "tt/fabric/wiring.hpp"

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

/// A PCI function, with any chips that are reached through it.
struct Chip {
  common::SlotRecord slot;
  Board board;
  std::int64_t rank = 0;  ///< Its position in address order, counting lost chips.
  std::optional<TrayPlace> place;
  bool on_bus = false;
  /// Whether the chip is published. A lost chip is, while any chip of its tray or board is on the
  /// bus, because that assembly must stay tainted even if the agent is told to forget the chip.
  bool listed = false;
  std::optional<int> numa_node;
  common::Locality locality;
  std::optional<Wiring> wiring;
  Health health = Health::healthy;
  std::string reason;

  [[nodiscard]] std::string name() const { return "tt-" + std::to_string(slot.number); }
  [[nodiscard]] std::int64_t asic_count() const;
  [[nodiscard]] std::int64_t memory() const;
  /// The hardware id of its tray or its board of several functions; empty if it has neither.
  [[nodiscard]] std::string assembly_id() const;
  /// Whether they are on one board or tray, or the fabric agent knows a link between them.
  [[nodiscard]] bool is_wired_to(const Chip& other) const;
};

using Chips = std::vector<const Chip*>;

struct Function {
  std::uint16_t device = 0;
  Board board;
};

struct Machine {
  /// In address order. Lost chips stay, since a reset may take a chip off the bus for a moment.
  std::vector<Chip> chips;
  std::vector<Function> functions;  ///< Whether or not they are supported or have a driver.
  std::string driver_version;
  std::vector<std::string> problems;

  /// Trays and boards by hardware id, whole or not.
  [[nodiscard]] std::map<std::string, Chips> assemblies() const;
  /// The chips of a chip, tray or board. Throws if there is no such device.
  [[nodiscard]] Chips chips_of(const std::string& hardware_id) const;
  /// How well the devices work together.
  [[nodiscard]] std::int64_t affinity(const std::vector<std::string>& hardware_ids) const;
};

bool is_whole(const Chips& assembly);

/// These show a machine to the cluster, under the names that Tenstorrent's own components use.
void publish_devices(const Machine& machine, DeviceSink out);
void publish_labels(const Machine& machine, LabelSink out);

}  // namespace polydra::tt
