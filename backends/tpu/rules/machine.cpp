#include "tpu/rules/machine.hpp"

#include <fmt/core.h>
#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <random>

namespace polydra::tpu {
namespace {

bool spans_numa_nodes(const Machine& machine, int first) {
  const auto* a = machine.at_index(first);
  const auto* b = machine.at_index(first + 1);
  return a != nullptr && b != nullptr && a->record.numa_node != b->record.numa_node;
}

std::vector<std::vector<int>> usable_sets(const Machine& machine) {
  const int count = machine.slice.chip_count;
  std::vector<std::vector<int>> sets;
  const auto add = [&](int first, int length) {
    auto& set = sets.emplace_back(length);
    std::iota(set.begin(), set.end(), first);
  };
  for (int length = 1; length < count; length *= 2) {
    for (int first = 0; first < count; first += length) {
      if (run_of(machine, first, length)) add(first, length);
    }
  }
  add(0, count);
  return sets;
}

std::string set_text(const std::vector<int>& set) {
  return fmt::format("{{{}}}", fmt::join(set, ","));
}

const char* advice_for(Mode mode) {
  switch (mode) {
    case Mode::device_plugin:
      return "ask for all chips, or for 1, 2 or 4 while such a set is free. After an init "
             "container with more chips, the kubelet hands out some of those at random, which only "
             "Kubernetes can change: give both containers the same count";
    case Mode::standalone:
      return "use one chip, a pair or quad, or all";
    case Mode::dra:
      break;
  }
  return "ask for all chips, for 1, for 2 with matchAttribute tpu.google.com/pair, or for 4 with "
         "tpu.google.com/quad";
}

}  // namespace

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

bool is_divisible(const Slice& slice) {
  return slice.is_single_host() ||
         ((slice.shape || slice.is_dynamic) && slice.accelerator.traits().chiplets);
}

std::optional<int> run_of(const Machine& machine, int index, int length) {
  const auto& slice = machine.slice;
  if (length == slice.chip_count) return 0;
  if (length > slice.chip_count || !is_divisible(slice)) return std::nullopt;
  if (length > 1 && !machine.neighbours_known) return std::nullopt;
  const int run = index / length;
  if (length == 2 && slice.accelerator.traits().chiplets && spans_numa_nodes(machine, run * 2)) {
    return std::nullopt;
  }
  return run;
}

std::optional<std::string> why_unusable(const Machine& machine, std::vector<int> indexes,
                                        Mode mode) {
  std::ranges::sort(indexes);
  const auto sets = usable_sets(machine);
  if (std::ranges::find(sets, indexes) != sets.end()) return std::nullopt;
  const auto& slice = machine.slice;
  if (!is_divisible(slice)) {
    return fmt::format(
        "the chips with index {} are only part of this host, {}; the one valid set is {}: ask for "
        "all {} chips in one request",
        set_text(indexes),
        slice.shape        ? "which belongs to a " + slice.topology + " slice of several hosts"
        : slice.is_dynamic ? "which belongs to a dynamic slice"
                           : "whose topology is not known",
        set_text(sets.back()), slice.chip_count);
  }
  std::vector<std::string> texts(sets.size());
  std::ranges::transform(sets, texts.begin(), set_text);
  return fmt::format("the chips with index {} do not form a block; the valid sets are {}: {}",
                     set_text(indexes), fmt::join(texts, " "), advice_for(mode));
}

std::int64_t affinity_of(const Machine& machine, const std::vector<std::string>& chip_ids) {
  std::vector<int> indexes;
  for (const auto& id : chip_ids) {
    const auto* slot = machine.find(id);
    if (slot == nullptr || !slot->has_nodes()) return -1;
    indexes.push_back(slot->index);
  }
  if (indexes.empty()) return 0;
  if (why_unusable(machine, indexes)) return -1;
  return machine.slice.chip_count - std::ranges::min(indexes);
}

}  // namespace polydra::tpu
