#include "tt/machine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <polydra/common/text.hpp>
#include <stdexcept>

namespace polydra::tt {
namespace {

std::optional<Board> board_of(std::int64_t code) {
  switch (code) {
    case 0x18:
      return Board{"n150", "n150", 3, 12};
    case 0x14:
      return Board{"n300", "n300", 4, 12, 1, 2};
    case 0x35:
      return Board{"galaxy-wormhole", "ubb", 9, 12, 32, 1, "c804"};
    case 0x36:
    case 0x43:
      return Board{"p100", "p100", 5, 28};
    case 0x40:
    case 0x41:
    case 0x42:
      return Board{"p150", "p150", 6, 32};
    case 0x44:
    case 0x45:
    case 0x46:
      return Board{"p300", "p300", 7, 32, 2};
    case 0x47:
      return Board{"galaxy-blackhole", "ubb_blackhole", 10, 32, 32, 1, "04c8"};
    default:
      return std::nullopt;
  }
}

constexpr std::uint64_t largest_valid_memory = std::uint64_t{1} << 40;

/// Any Ethernet path beats the best PCIe one, whose score is at most 30.
std::int64_t pair_score(const Chip& a, const Chip& b) {
  const bool assembled = !a.assembly_id().empty() && a.assembly_id() == b.assembly_id();
  const bool reachable = a.wiring && b.wiring && a.wiring->group == b.wiring->group;
  return (a.is_linked_to(b) ? 200 : 0) + (assembled ? 100 : 0) + (reachable ? 50 : 0) +
         common::nearness(a.locality, b.locality);
}

}  // namespace

Board find_board(std::uint16_t device, std::uint16_t subsystem, std::string_view serial) {
  auto board = board_of(subsystem);
  // The board's code is bits 36 to 51 of the 64-bit serial.
  if (!board && serial.size() == 16) {
    board = board_of(common::parse_integer(serial.substr(3, 4), 16).value_or(0));
  }
  // An unknown board is given the least memory that any chip of its family has.
  return board.value_or(Board{"unknown", "unknown", 12, device == wormhole ? 12 : 28});
}

std::optional<TrayPlace> find_tray_place(const Board& board, std::string_view address) {
  const auto fields = common::split(address, ':');
  if (fields.size() != 3 || fields[1].size() != 2) return std::nullopt;
  const auto tray = board.tray_buses.find(fields[1][0]);
  const int location = fields[1][1] - '0';
  if (tray == std::string_view::npos || location < 1 || location > int{chips_per_tray}) {
    return std::nullopt;
  }
  return TrayPlace{static_cast<int>(tray) + 1, location};
}

std::string Chip::unique_id() const {
  if (wiring) return std::to_string(wiring->asic.unique_id);
  const bool by_serial = slot.device == wormhole && !place;
  const auto& hex = by_serial ? slot.serial : slot.unique_id;
  return hex.empty() ? "" : std::to_string(std::strtoull(hex.c_str(), nullptr, 16));
}

std::int64_t Chip::asic_count() const {
  // An agent that fell back on sysfs sees no remote chips.
  return static_cast<std::int64_t>(
      std::max(board.chips_per_function, wiring ? 1 + wiring->remotes.size() : 1));
}

std::int64_t Chip::memory() const {
  const auto usual = board.chip_memory_gib << 30;
  auto total = usual * asic_count();
  const auto correct = [&](const Asic& asic) {
    if (asic.memory == 0 || asic.memory > largest_valid_memory) return;
    total += static_cast<std::int64_t>(asic.memory) - usual;
  };
  if (wiring) {
    correct(wiring->asic);
    for (const auto& remote : wiring->remotes) correct(remote);
  }
  return total;
}

std::string Chip::assembly_id() const {
  if (place) return fmt::format("tray-{}", place->tray);
  return board.functions == 2 && !slot.serial.empty() ? "board-" + common::slug(slot.serial) : "";
}

std::string Chip::part_of_mesh_id() const {
  return place ? fmt::format("-{}.{}", place->tray, place->location) : "";
}

bool Chip::is_part_of(const std::string& hardware_id) const {
  if (hardware_id.starts_with(mesh_id_prefix)) {
    return place && hardware_id.find(part_of_mesh_id()) != std::string::npos;
  }
  return !hardware_id.empty() && (hardware_id == slot.hardware_id || hardware_id == assembly_id());
}

bool Chip::is_replaced_by(const std::string& asic_id) const {
  return !asic_id.empty() && !slot.unique_id.empty() && asic_id != slot.unique_id;
}

bool Chip::is_linked_to(const Chip& other) const {
  return wiring && wiring->neighbours.contains(other.slot.address);
}

bool Chip::is_wired_to(const Chip& other) const {
  return is_linked_to(other) || (!assembly_id().empty() && assembly_id() == other.assembly_id());
}

bool is_whole(const Chips& assembly) {
  const auto& first = *assembly.front();
  return assembly.size() == (first.place ? chips_per_tray : first.board.functions);
}

std::string assembly_name(const Chips& assembly) {
  const auto& first = *assembly.front();
  return first.place ? first.assembly_id() : "board-" + std::to_string(first.slot.number);
}

std::map<std::string, Chips> Machine::assemblies() const {
  std::map<std::string, Chips> found;
  for (const auto& chip : chips) found[chip.assembly_id()].push_back(&chip);
  found.erase("");
  return found;
}

Chips Machine::chips_of(const std::string& hardware_id) const {
  Chips parts;
  for (const auto& chip : chips) {
    if (chip.slot.hardware_id == hardware_id) return {&chip};
    if (chip.is_part_of(hardware_id)) parts.push_back(&chip);
  }
  const bool is_complete = hardware_id.starts_with(mesh_id_prefix)
                               ? parts.size() == mesh_rows * mesh_columns
                               : !parts.empty() && is_whole(parts);
  if (is_complete) return parts;
  throw std::runtime_error(
      fmt::format("this node has no chip, tray, board or mesh {}; create a new claim",
                  common::quote(hardware_id)));
}

Chips Machine::chips_in(const Claim& claim) const {
  Chips claimed;
  for (const auto& chip : chips) {
    const auto has_chip = [&](const auto& device) { return chip.is_part_of(device.hardware_id); };
    if (std::ranges::any_of(claim.devices, has_chip)) claimed.push_back(&chip);
  }
  return claimed;
}

std::int64_t Machine::affinity(const std::vector<std::string>& hardware_ids) const {
  Chips taken;
  std::int64_t score = 0;
  for (const auto& id : hardware_ids) {
    for (const auto* chip : chips_of(id)) {
      for (const auto* other : taken) {
        if (other == chip) return -1;
        score += pair_score(*chip, *other);
      }
      taken.push_back(chip);
    }
  }
  return score;
}

}  // namespace polydra::tt
