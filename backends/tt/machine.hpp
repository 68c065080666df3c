// The kinds of Tenstorrent boards, and a host's hardware as one scan found it.
#pragma once

#include <cstdint>
#include <optional>
#include <polydra/claim.hpp>
#include <polydra/common/pci.hpp>
#include <polydra/common/slot_table.hpp>
#include <polydra/sinks.hpp>
#include <string_view>

#include "tt/fabric/wiring.hpp"

namespace polydra::tt {

inline constexpr std::uint16_t pci_vendor = 0x1e52;
inline constexpr std::uint16_t wormhole = 0x401e;
inline constexpr std::uint16_t blackhole = 0xb140;
inline constexpr std::size_t chips_per_tray = 8;
inline constexpr std::size_t mesh_rows = 4;
inline constexpr std::size_t mesh_columns = 2;
inline constexpr std::string_view mesh_id_prefix = "mesh";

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
  std::optional<int> node;  ///< The N of /dev/tenstorrent/N, while the driver is bound.
  bool has_iommu = false;   ///< Whether one translates its DMA, rather than passing it through.
  std::optional<int> numa_node;
  common::Locality locality;
  std::optional<Wiring> wiring;
  Health health = Health::healthy;
  std::string reason;

  [[nodiscard]] std::string name() const { return "tt-" + std::to_string(slot.number); }
  [[nodiscard]] std::int64_t chip_id() const { return wiring ? wiring->asic.chip_id : rank; }
  /// Without the fabric agent, this is the id that the vendor's runtime gives a card without
  /// cables.
  [[nodiscard]] std::string unique_id() const;
  [[nodiscard]] std::int64_t asic_count() const;
  [[nodiscard]] std::int64_t memory() const;
  /// The hardware id of its tray or its board of several functions; empty if it has neither.
  [[nodiscard]] std::string assembly_id() const;
  /// A mesh's hardware id lists its chips' places, so that they are known without the fabric agent.
  [[nodiscard]] std::string part_of_mesh_id() const;
  /// Whether the device is this chip, or a tray, board or mesh that has it.
  [[nodiscard]] bool is_part_of(const std::string& hardware_id) const;
  /// Whether a chip of that id, found in its slot, is known to be another.
  [[nodiscard]] bool is_replaced_by(const std::string& asic_id) const;
  [[nodiscard]] bool is_linked_to(const Chip& other) const;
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
  bool is_galaxy_revision_c = false;
  bool links_are_current = false;  ///< False while the wiring is only the last that was known.
  HostRecord host_record;
  std::string mesh_descriptor;  ///< The file's path; empty unless it has been stored.
  std::vector<std::string> problems;

  /// Trays and boards by hardware id, whole or not.
  [[nodiscard]] std::map<std::string, Chips> assemblies() const;
  /// The chips of a chip, tray, board or mesh. Throws if there is no such device.
  [[nodiscard]] Chips chips_of(const std::string& hardware_id) const;
  /// Those chips of the claim's devices that are still known.
  [[nodiscard]] Chips chips_in(const Claim& claim) const;
  /// How well the devices work together.
  [[nodiscard]] std::int64_t affinity(const std::vector<std::string>& hardware_ids) const;
};

bool is_whole(const Chips& assembly);

/// "tray-1", or "board-0" after its first chip.
std::string assembly_name(const Chips& assembly);

/// The name of the group's first host, which is the same on all of them; empty without a group.
std::string host_group_id(const HostRecord& record);

/// These show a machine to the cluster, under the names that Tenstorrent's own components use.
void publish_devices(const Machine& machine, DeviceSink out);
void publish_labels(const Machine& machine, LabelSink out);

}  // namespace polydra::tt
