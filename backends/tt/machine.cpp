#include "tt/machine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "common/text.hpp"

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

bool are_neighbours(const Chip& a, const Chip& b) {
  return a.wiring && a.wiring->neighbours.contains(b.slot.address);
}

/// Any Ethernet path beats the best PCIe one, whose score is at most 30.
std::int64_t pair_score(const Chip& a, const Chip& b) {
  const bool assembled = !a.assembly_id().empty() && a.assembly_id() == b.assembly_id();
  const bool reachable = a.wiring && b.wiring && a.wiring->group == b.wiring->group;
  return (are_neighbours(a, b) ? 200 : 0) + (assembled ? 100 : 0) + (reachable ? 50 : 0) +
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

bool Chip::is_wired_to(const Chip& other) const {
  return are_neighbours(*this, other) ||
         (!assembly_id().empty() && assembly_id() == other.assembly_id());
}

bool is_whole(const Chips& assembly) {
  const auto& first = *assembly.front();
  return assembly.size() == (first.place ? chips_per_tray : first.board.functions);
}

std::map<std::string, Chips> Machine::assemblies() const {
  std::map<std::string, Chips> found;
  for (const auto& chip : chips) found[chip.assembly_id()].push_back(&chip);
  found.erase("");
  return found;
}

Chips Machine::chips_of(const std::string& hardware_id) const {
  for (const auto& chip : chips) {
    if (chip.slot.hardware_id == hardware_id) return {&chip};
  }
  auto assembly = assemblies()[hardware_id];
  if (!assembly.empty() && is_whole(assembly)) return assembly;
  throw std::runtime_error(fmt::format(
      "this node has no chip, tray or board {}; create a new claim", common::quote(hardware_id)));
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
