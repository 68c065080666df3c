#include "tpu/rules/chip_table.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "tpu/rules/catalog.hpp"

namespace polydra::tpu {
namespace {

void observe(ChipRecord& record, const Chip& chip, std::int64_t now) {
  record.has_address = !chip.pci_address.empty();
  if (!record.first_number) record.first_number = chip.number;
  if (chip.numa_node) record.numa_node = chip.numa_node;
  if (!chip.nodes.empty()) record.last_node = chip.nodes.front();
  record.functions = std::max(record.functions, chip.functions);
  record.was_on_bus = record.was_on_bus || chip.on_bus;
  record.was_bound = record.was_bound || !chip.driver.empty();
  if (!chip.fatal_errors) return;
  if (record.fatal_errors && chip.fatal_errors > record.fatal_errors) record.last_fatal_error = now;
  // The count only falls when the function is probed afresh.
  if (chip.fatal_errors < record.fatal_errors) record.last_fatal_error.reset();
  record.fatal_errors = chip.fatal_errors;
}

/// The kernel numbers nodes as it happens to probe them, so only addresses can follow the wiring.
/// A record's id is its address, if it has one.
void sort_records(ChipTable& table) {
  const auto* family = find_family(table.pci_device, 0);
  const bool by_numa = family != nullptr && family->chiplets;
  const bool by_number = !std::ranges::all_of(table.records, &ChipRecord::has_address) &&
                         std::ranges::all_of(table.records, [](const ChipRecord& record) {
                           return record.first_number.has_value();
                         });
  const auto rank = [&](const ChipRecord& record) {
    if (by_numa) return record.numa_node.value_or(0);
    return by_number ? *record.first_number : 0;
  };
  std::ranges::sort(table.records, [&](const ChipRecord& a, const ChipRecord& b) {
    return std::forward_as_tuple(rank(a), a.id) < std::forward_as_tuple(rank(b), b.id);
  });
}

/// Each chip's number, counted in chips. Empty unless every record has one, and they rise.
std::vector<int> rising_numbers(const ChipTable& table) {
  std::vector<int> numbers;
  for (const auto& record : table.records) {
    if (!record.first_number) return {};
    const int number = *record.first_number / std::max(record.functions, 1);
    if (!numbers.empty() && number <= numbers.back()) return {};
    numbers.push_back(number);
  }
  return numbers;
}

}  // namespace

Hardware without_stale_nodes(Hardware hardware, const ChipTable& table) {
  std::erase_if(hardware.chips, [&](const Chip& chip) {
    return chip.pci_address.empty() &&
           std::ranges::any_of(table.records, [&](const ChipRecord& record) {
             return record.has_address && std::ranges::count(chip.nodes, record.last_node) > 0;
           });
  });
  return hardware;
}

bool is_other_kind(const ChipTable& table, const Hardware& hardware) {
  return table.pci_device != 0 && hardware.pci_device != 0 &&
         table.pci_device != hardware.pci_device;
}

ChipTable updated(ChipTable table, const Hardware& hardware, std::optional<int> stated_count,
                  std::int64_t now) {
  if (hardware.chips.empty()) return table;
  auto& records = table.records;
  const auto is_absent = [&](const ChipRecord& record) {
    return hardware.find(record.id) == nullptr;
  };
  if (is_other_kind(table, hardware)) records.clear();
  // Earlier releases stored each function of an unknown chip as a chip.
  std::erase_if(records, [&](const ChipRecord& record) {
    const auto* chip = hardware.find(first_function_of(record.id));
    return chip != nullptr && chip->functions > 1 && chip->id != record.id;
  });
  if (std::ranges::all_of(records, is_absent) || stated_count == std::ssize(hardware.chips)) {
    std::erase_if(records, is_absent);
  }
  if (hardware.pci_device != 0 || records.empty()) table.pci_device = hardware.pci_device;

  bool grew = false;
  for (const auto& chip : hardware.chips) {
    auto record = std::ranges::find(records, chip.id, &ChipRecord::id);
    if (record == records.end() && !chip.pci_address.empty()) {
      // A host has no spare sockets, so a chip at a new address replaces a lost one.
      record = std::ranges::find_if(records, is_absent);
      if (record != records.end()) *record = {.id = chip.id};
    }
    if (record == records.end()) {
      record = records.insert(record, {.id = chip.id});
      grew = true;
    }
    observe(*record, chip, now);
  }
  // A stored order is otherwise kept, since running claims hold pairs that rest on it.
  if (grew) sort_records(table);
  return table;
}

bool has_gaps(const ChipTable& table) {
  const auto numbers = rising_numbers(table);
  return !numbers.empty() && numbers.back() - numbers.front() >= std::ssize(numbers);
}

std::optional<std::vector<int>> chip_indexes(const ChipTable& table, int chip_count) {
  if (std::ssize(table.records) >= chip_count) {
    std::vector<int> ranks(table.records.size());
    std::iota(ranks.begin(), ranks.end(), 0);
    return ranks;
  }
  // The numbers may show where the chips that were never seen belong.
  auto numbers = rising_numbers(table);
  if (numbers.empty()) return std::nullopt;
  for (const int first : {numbers.front() / chip_count * chip_count, numbers.front()}) {
    if (numbers.back() - first >= chip_count) continue;
    for (int& number : numbers) number -= first;
    return numbers;
  }
  return std::nullopt;
}

}  // namespace polydra::tpu
