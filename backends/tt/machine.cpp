#include "tt/machine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "common/text.hpp"

namespace polydra::tt {
namespace {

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
