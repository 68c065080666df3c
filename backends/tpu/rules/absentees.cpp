#include "tpu/rules/absentees.hpp"

#include <fmt/format.h>

namespace polydra::tpu {
namespace {

std::string stand_in_name(int index) { return fmt::format("missing-{}", index); }

Absentee never_seen(int index, const Machine& machine) {
  const auto clue = machine.unreadable.empty() ? ""
                                               : fmt::format(", and {} cannot be identified",
                                                             fmt::join(machine.unreadable, ", "));
  return {.index = index,
          .id = stand_in_name(index),
          .name = stand_in_name(index),
          .reason = fmt::format("this host should have {} chips, but the one with index {} has "
                                "never been seen{}; see the kernel's log",
                                machine.slice.chip_count, index, clue)};
}

Absentee without_node(const Place& place, bool by_vfio) {
  const auto& seat = place.seat;
  const auto& number = seat.first_number;
  return {.index = place.index,
          .id = number ? seat.id : stand_in_name(place.index),
          .name = number ? fmt::format("{}{}", by_vfio ? "" : "accel", *number)
                         : stand_in_name(place.index),
          .reason = fmt::format(
              "the chip at {} has no device node; bind its kernel driver, or see the kernel's log",
              seat.id)};
}

}  // namespace

std::vector<Absentee> find_absentees(const Machine& machine) {
  const int count = machine.slice.chip_count;
  std::vector<Absentee> absentees;
  for (int index = 0; index < count; ++index) {
    const auto* place = machine.at_index(index);
    if (place == nullptr) {
      absentees.push_back(never_seen(index, machine));
    } else if (place->seat.last_node.empty()) {
      absentees.push_back(without_node(*place, machine.uses_vfio()));
    }
  }
  return absentees;
}

}  // namespace polydra::tpu
