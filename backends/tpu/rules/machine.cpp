#include "tpu/rules/machine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <random>

namespace polydra::tpu {

const Place* Machine::find(const std::string& id) const {
  const auto found =
      std::ranges::find_if(places, [&](const Place& place) { return place.seat.id == id; });
  return found != places.end() ? &*found : nullptr;
}

const Place* Machine::at_index(int index) const {
  const auto found = std::ranges::find(places, index, &Place::index);
  return found != places.end() ? &*found : nullptr;
}

bool Machine::uses_vfio() const {
  return std::ranges::any_of(
      places, [](const Place& place) { return place.chip && place.chip->uses_vfio(); });
}

std::vector<Place> places_of(const Hardware& hardware, const Roster& roster, int chip_count) {
  const auto indexes = seat_indexes(roster, chip_count);
  std::vector<Place> places;
  for (std::size_t i = 0; i < roster.seats.size(); ++i) {
    Place place{.index = indexes ? indexes->at(i) : static_cast<int>(i), .seat = roster.seats[i]};
    if (const auto* chip = hardware.find(place.seat.id)) place.chip = *chip;
    places.push_back(std::move(place));
  }
  return places;
}

Machine assemble(const Consensus& consensus, const Hardware& hardware, const Roster& roster) {
  const auto slice = resolve(consensus, hardware, roster);
  return {.slice = slice,
          .places = places_of(hardware, roster, slice.chip_count),
          .neighbours_known = seat_indexes(roster, slice.chip_count).has_value(),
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
