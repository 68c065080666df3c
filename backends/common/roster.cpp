#include "common/roster.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "common/pci.hpp"
#include "common/sysfs.hpp"
#include "common/text.hpp"

namespace polydra::common {
namespace {

constexpr std::size_t fields_per_seat = 9;

bool is_plain(std::string_view text) {
  return text.size() <= 64 &&
         std::all_of(text.begin(), text.end(), [](char c) { return c >= ' ' && c <= '~'; });
}

template <class Item, class Value>
bool has(const std::vector<Item>& items, Value Item::*member, const Value& value) {
  return std::any_of(items.begin(), items.end(),
                     [&](const Item& item) { return item.*member == value; });
}

void drop_unbelievable(std::vector<Sighting>& sightings) {
  std::map<std::string, int> uses;
  for (const auto& seen : sightings) ++uses[seen.unique_id];
  for (auto& seen : sightings) {
    if (uses[seen.unique_id] > 1) seen.unique_id.clear();
    for (auto* text : {&seen.unique_id, &seen.serial, &seen.firmware}) {
      if (!is_plain(*text)) text->clear();
    }
  }
}

bool is_same_chip(const Seat& seat, const Sighting& seen) {
  return !seen.unique_id.empty() && seat.unique_id == seen.unique_id;
}

bool may_be_same_chip(const Seat& seat, const Sighting& seen) {
  const auto agree = [](const auto& a, const auto& b) { return a.empty() || b.empty() || a == b; };
  return seat.address == seen.address && seat.device == seen.device &&
         agree(seat.unique_id, seen.unique_id) && agree(seat.serial, seen.serial);
}

Seat updated(Seat seat, const Sighting& seen) {
  seat.address = seen.address;
  seat.device = seen.device;
  if (seen.subsystem != 0) seat.subsystem = seen.subsystem;
  if (!seen.unique_id.empty()) seat.unique_id = seen.unique_id;
  if (!seen.serial.empty()) seat.serial = seen.serial;
  if (!seen.firmware.empty() && seen.firmware != seat.firmware) {
    seat.firmware = seen.firmware;
    seat.has_beaten = false;
  }
  return seat;
}

/// Moves the seats that match a sighting to `into`, and removes those sightings.
void take_matches(std::vector<Seat>& seats, std::vector<Sighting>& sightings,
                  bool (*match)(const Seat&, const Sighting&), std::vector<Seat>& into) {
  std::erase_if(sightings, [&](const Sighting& seen) {
    const auto seat = std::find_if(seats.begin(), seats.end(),
                                   [&](const Seat& known) { return match(known, seen); });
    if (seat == seats.end()) return false;
    into.push_back(updated(*seat, seen));
    seats.erase(seat);
    return true;
  });
}

std::string new_hardware_id(const Sighting& seen, const std::vector<Seat>& others) {
  auto id = seen.unique_id;
  if (id.empty())
    id = (seen.serial.empty() ? "pci" : seen.serial.substr(0, 32)) + "@" + seen.address;
  while (has(others, &Seat::hardware_id, id)) id += '+';
  return id;
}

/// The first choice that is free, or else the lowest number that is.
int free_number(int wanted, const std::vector<Seat>& others) {
  if (!has(others, &Seat::number, wanted)) return wanted;
  int number = 0;
  while (has(others, &Seat::number, number)) ++number;
  return number;
}

std::optional<Seat> parse_seat(std::string_view line) {
  const auto fields = split(line, '\t');
  if (fields.size() != fields_per_seat + 1 || fields.back() != "." ||
      !std::all_of(fields.begin(), fields.end(), is_plain)) {
    return std::nullopt;
  }
  const auto device = parse_integer(fields[2], 16);
  const auto subsystem = parse_integer(fields[3], 16);
  const auto number = number_after("", fields[4]);
  if (fields[0].empty() || !is_pci_address(fields[1]) || !device || !subsystem || !number) {
    return std::nullopt;
  }
  return Seat{.hardware_id = std::string(fields[0]),
              .address = std::string(fields[1]),
              .device = static_cast<std::uint16_t>(*device),
              .subsystem = static_cast<std::uint16_t>(*subsystem),
              .number = *number,
              .has_beaten = fields[5] == "1",
              .unique_id = std::string(fields[6]),
              .serial = std::string(fields[7]),
              .firmware = std::string(fields[8])};
}

}  // namespace

std::vector<Seat> reseated(std::vector<Seat> seats, std::vector<Sighting> sightings) {
  drop_unbelievable(sightings);
  std::vector<Seat> result;
  take_matches(seats, sightings, is_same_chip, result);
  take_matches(seats, sightings, may_be_same_chip, result);
  std::erase_if(sightings, [](const Sighting& seen) { return !seen.number; });

  std::map<std::string, int> vacated;
  for (const auto& seat : seats) {
    if (has(sightings, &Sighting::address, seat.address)) {
      vacated[seat.address] = seat.number;
    } else if (!has(result, &Seat::address, seat.address)) {
      result.push_back(seat);
    }
  }
  // Replacements go first, so that each gets the name of the chip that it replaces.
  for (const bool replacing : {true, false}) {
    for (const auto& seen : sightings) {
      if (vacated.contains(seen.address) != replacing) continue;
      const auto number = free_number(replacing ? vacated[seen.address] : *seen.number, result);
      result.push_back(
          updated({.hardware_id = new_hardware_id(seen, result), .number = number}, seen));
    }
  }
  std::sort(result.begin(), result.end(),
            [](const Seat& a, const Seat& b) { return a.address < b.address; });
  return result;
}

std::string to_text(const std::vector<Seat>& seats) {
  std::string text;
  for (const auto& seat : seats) {
    // The final dot shows that the line is whole.
    text += fmt::format("{}\t{}\t{:04x}\t{:04x}\t{}\t{:d}\t{}\t{}\t{}\t.\n", seat.hardware_id,
                        seat.address, seat.device, seat.subsystem, seat.number, seat.has_beaten,
                        seat.unique_id, seat.serial, seat.firmware);
  }
  return text;
}

std::vector<Seat> parse_seats(std::string_view text) {
  std::vector<Seat> seats;
  for (const auto line : split(text, '\n')) {
    const auto seat = parse_seat(line);
    if (seat && !has(seats, &Seat::hardware_id, seat->hardware_id) &&
        !has(seats, &Seat::address, seat->address) && !has(seats, &Seat::number, seat->number)) {
      seats.push_back(*seat);
    }
  }
  return seats;
}

Roster::Roster(const std::filesystem::path& state_dir, bool read_only)
    : file_(state_dir / "slots.tsv"),
      read_only_(read_only),
      seats_(parse_seats(read_attribute(file_.path()).value_or(""))) {
  file_.assume(to_text(seats_));
}

bool Roster::update(std::vector<Sighting> sightings) {
  const auto before = seats_;
  seats_ = reseated(before, std::move(sightings));
  return std::any_of(before.begin(), before.end(), [&](const Seat& old) {
    return std::any_of(seats_.begin(), seats_.end(), [&](const Seat& seat) {
      return seat.address == old.address && seat.hardware_id != old.hardware_id;
    });
  });
}

void Roster::note_heartbeat(const std::string& hardware_id) {
  for (auto& seat : seats_) seat.has_beaten = seat.has_beaten || seat.hardware_id == hardware_id;
}

void Roster::save(std::vector<std::string>& problems) {
  if (read_only_) return;
  if (const auto cause = file_.store(to_text(seats_))) {
    problems.push_back(
        fmt::format("a chip that is sick at the next start may change its name: {}; check the disk "
                    "of state_dir",
                    *cause));
  }
}

}  // namespace polydra::common
