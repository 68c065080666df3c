#include "tpu/rules/machine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <random>

namespace polydra::tpu {

const Slot* Machine::find(const std::string& id) const {
  const auto found =
      std::ranges::find_if(slots, [&](const Slot& slot) { return slot.record.id == id; });
  return found != slots.end() ? &*found : nullptr;
}

const Slot* Machine::at_index(int index) const {
  const auto found = std::ranges::find(slots, index, &Slot::index);
  return found != slots.end() ? &*found : nullptr;
}

bool Machine::uses_vfio() const {
  return std::ranges::any_of(slots,
                             [](const Slot& slot) { return slot.chip && slot.chip->uses_vfio(); });
}

std::vector<Slot> slots_of(const Hardware& hardware, const ChipTable& table, int chip_count) {
  const auto indexes = chip_indexes(table, chip_count);
  std::vector<Slot> slots;
  for (std::size_t i = 0; i < table.records.size(); ++i) {
    Slot slot{.index = indexes ? indexes->at(i) : static_cast<int>(i), .record = table.records[i]};
    if (const auto* chip = hardware.find(slot.record.id)) slot.chip = *chip;
    slots.push_back(std::move(slot));
  }
  return slots;
}

Machine assemble(const MergedFacts& merged, const Hardware& hardware, const ChipTable& table) {
  const auto slice = resolve(merged, hardware, table);
  return {.slice = slice,
          .slots = slots_of(hardware, table, slice.chip_count),
          .neighbours_known = chip_indexes(table, slice.chip_count).has_value(),
          .unreadable = hardware.unreadable};
}

std::string chip_uuid(const std::string& node_name, const std::string& chip_id) {
  const auto name = node_name + "/" + chip_id;
  // Unlike std::hash, these two give the same numbers with every standard library.
  std::seed_seq seed(name.begin(), name.end());
  std::mt19937_64 bits(seed);
  const auto high = bits();
  const auto low = bits();
  // Version 8 is the one for UUIDs made in a way of one's own.
  return fmt::format("tpu-{:08x}-{:04x}-8{:03x}-{:04x}-{:012x}", high >> 32, (high >> 16) & 0xffff,
                     high & 0xfff, ((low >> 48) & 0x3fff) | 0x8000, low & 0xffff'ffff'ffff);
}

}  // namespace polydra::tpu
