#include "tpu/rules/roster.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "tpu/rules/catalog.hpp"

namespace polydra::tpu {
namespace {

void observe(Seat& seat, const Chip& chip, std::int64_t now) {
  seat.has_address = !chip.pci_address.empty();
  if (!seat.first_number) seat.first_number = chip.number;
  if (chip.numa_node) seat.numa_node = chip.numa_node;
  if (!chip.nodes.empty()) seat.last_node = chip.nodes.front();
  seat.functions = std::max(seat.functions, chip.functions);
  seat.was_on_bus = seat.was_on_bus || chip.on_bus;
  seat.was_bound = seat.was_bound || !chip.driver.empty();
  if (!chip.fatal_errors) return;
  if (seat.fatal_errors && chip.fatal_errors > seat.fatal_errors) seat.last_fatal_error = now;
  // The count only falls when the function is probed afresh.
  if (chip.fatal_errors < seat.fatal_errors) seat.last_fatal_error.reset();
  seat.fatal_errors = chip.fatal_errors;
}

void put_in_order(Roster& roster) {
  const auto* family = find_family(roster.pci_device, 0);
  const bool by_numa = family != nullptr && family->chiplets;
  const bool by_number = !by_numa && std::ranges::all_of(roster.seats, [](const Seat& seat) {
    return seat.first_number.has_value();
  });
  const auto rank = [&](const Seat& seat) {
    if (by_numa) return seat.numa_node.value_or(0);
    return by_number ? *seat.first_number : 0;
  };
  std::ranges::sort(roster.seats, [&](const Seat& a, const Seat& b) {
    return std::forward_as_tuple(rank(a), a.id) < std::forward_as_tuple(rank(b), b.id);
  });
}

/// Each chip's number, counted in chips. Empty unless every seat has one, and they rise.
std::vector<int> rising_numbers(const Roster& roster) {
  std::vector<int> numbers;
  for (const auto& seat : roster.seats) {
    if (!seat.first_number) return {};
    const int number = *seat.first_number / std::max(seat.functions, 1);
    if (!numbers.empty() && number <= numbers.back()) return {};
    numbers.push_back(number);
  }
  return numbers;
}

}  // namespace

Hardware without_stale_nodes(Hardware hardware, const Roster& roster) {
  std::erase_if(hardware.chips, [&](const Chip& chip) {
    return chip.pci_address.empty() && std::ranges::any_of(roster.seats, [&](const Seat& seat) {
             return seat.has_address && std::ranges::count(chip.nodes, seat.last_node) > 0;
           });
  });
  return hardware;
}

bool is_other_kind(const Roster& roster, const Hardware& hardware) {
  return roster.pci_device != 0 && hardware.pci_device != 0 &&
         roster.pci_device != hardware.pci_device;
}

Roster updated(Roster roster, const Hardware& hardware, std::optional<int> stated_count,
               std::int64_t now) {
  if (hardware.chips.empty()) return roster;
  auto& seats = roster.seats;
  const auto is_absent = [&](const Seat& seat) { return hardware.find(seat.id) == nullptr; };
  if (is_other_kind(roster, hardware)) seats.clear();
  if (std::ranges::all_of(seats, is_absent) || stated_count == std::ssize(hardware.chips)) {
    std::erase_if(seats, is_absent);
  }
  if (hardware.pci_device != 0 || seats.empty()) roster.pci_device = hardware.pci_device;

  bool grew = false;
  for (const auto& chip : hardware.chips) {
    auto seat = std::ranges::find(seats, chip.id, &Seat::id);
    if (seat == seats.end() && !chip.pci_address.empty()) {
      // A host has no spare sockets, so a chip at a new address replaces a lost one.
      seat = std::ranges::find_if(seats, is_absent);
      if (seat != seats.end()) *seat = {.id = chip.id};
    }
    if (seat == seats.end()) {
      seat = seats.insert(seat, {.id = chip.id});
      grew = true;
    }
    observe(*seat, chip, now);
  }
  if (grew) put_in_order(roster);
  return roster;
}

bool has_gaps(const Roster& roster) {
  const auto numbers = rising_numbers(roster);
  return !numbers.empty() && numbers.back() - numbers.front() >= std::ssize(numbers);
}

std::optional<std::vector<int>> seat_indexes(const Roster& roster, int chip_count) {
  if (std::ssize(roster.seats) >= chip_count) {
    std::vector<int> ranks(roster.seats.size());
    std::iota(ranks.begin(), ranks.end(), 0);
    return ranks;
  }
  // The numbers may show where the chips that were never seen belong.
  auto numbers = rising_numbers(roster);
  if (numbers.empty()) return std::nullopt;
  for (const int first : {numbers.front() / chip_count * chip_count, numbers.front()}) {
    if (numbers.back() - first >= chip_count) continue;
    for (int& number : numbers) number -= first;
    return numbers;
  }
  return std::nullopt;
}

}  // namespace polydra::tpu
