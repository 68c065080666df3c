// Which chip is in which PCI slot. An unhealthy chip cannot report its ids, and its hardware id
// must not change because of that, so the ids that each chip last reported are stored in slots.tsv.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <map>
#include <optional>
#include <polydra/common/pci.hpp>
#include <polydra/common/state_file.hpp>
#include <polydra/common/text.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace polydra::common {

/// What a PCI function reports now. Members that it does not report are empty. Text is ignored
/// unless it is up to 64 characters of printable ASCII, and so is a unique_id that two chips
/// report.
struct ProbeResult {
  std::string address;
  std::uint16_t device = 0;
  std::uint16_t subsystem = 0;
  std::optional<int> number{};  ///< The node's number. A chip gets no record until it has one.
  std::string unique_id{};
  std::string serial{};  ///< The board's serial, which other chips may share.
  std::string firmware{};
};

/// The latest that is known of a chip.
struct SlotRecord {
  std::string hardware_id;
  std::string address{};
  std::uint16_t device = 0;
  std::uint16_t subsystem = 0;
  int number = 0;  ///< Names the device. It is unique, and if possible that of the first node.
  bool heartbeat_seen = false;
  std::string unique_id{};
  std::string serial{};
  std::string firmware{};
  bool operator==(const SlotRecord&) const = default;
};

namespace detail {

inline constexpr std::size_t fields_per_record = 9;

inline bool is_plain(std::string_view text) {
  return text.size() <= 64 &&
         std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
}

template <class Item, class Value>
bool has(const std::vector<Item>& items, Value Item::*member, const Value& value) {
  return std::ranges::any_of(items, [&](const Item& item) { return item.*member == value; });
}

inline void clear_invalid_ids(std::vector<ProbeResult>& probed) {
  std::map<std::string, int> uses;
  for (const auto& seen : probed) ++uses[seen.unique_id];
  for (auto& seen : probed) {
    if (uses[seen.unique_id] > 1) seen.unique_id.clear();
    for (auto* text : {&seen.unique_id, &seen.serial, &seen.firmware}) {
      if (!is_plain(*text)) text->clear();
    }
  }
}

inline bool is_same_chip(const SlotRecord& slot, const ProbeResult& seen) {
  return !seen.unique_id.empty() && slot.unique_id == seen.unique_id;
}

inline bool may_be_same_chip(const SlotRecord& slot, const ProbeResult& seen) {
  const auto agree = [](const auto& a, const auto& b) { return a.empty() || b.empty() || a == b; };
  return slot.address == seen.address && slot.device == seen.device &&
         agree(slot.unique_id, seen.unique_id) && agree(slot.serial, seen.serial);
}

inline SlotRecord updated(SlotRecord slot, const ProbeResult& seen) {
  slot.address = seen.address;
  slot.device = seen.device;
  if (seen.subsystem != 0) slot.subsystem = seen.subsystem;
  if (!seen.unique_id.empty()) slot.unique_id = seen.unique_id;
  if (!seen.serial.empty()) slot.serial = seen.serial;
  if (!seen.firmware.empty() && seen.firmware != slot.firmware) {
    slot.firmware = seen.firmware;
    slot.heartbeat_seen = false;
  }
  return slot;
}

/// Moves each record that matches a probed chip to `into`, and removes that chip from `probed`.
inline void take_matches(std::vector<SlotRecord>& records, std::vector<ProbeResult>& probed,
                         bool (*match)(const SlotRecord&, const ProbeResult&),
                         std::vector<SlotRecord>& into) {
  std::erase_if(probed, [&](const ProbeResult& seen) {
    const auto slot =
        std::ranges::find_if(records, [&](const SlotRecord& known) { return match(known, seen); });
    if (slot == records.end()) return false;
    into.push_back(updated(*slot, seen));
    records.erase(slot);
    return true;
  });
}

inline std::string new_hardware_id(const ProbeResult& seen, const std::vector<SlotRecord>& others) {
  auto id = seen.unique_id;
  if (id.empty())
    id = (seen.serial.empty() ? "pci" : seen.serial.substr(0, 32)) + "@" + seen.address;
  while (has(others, &SlotRecord::hardware_id, id)) id += '+';
  return id;
}

/// Returns `wanted` if it is free, or else the lowest free number.
inline int free_number(int wanted, const std::vector<SlotRecord>& others) {
  if (!has(others, &SlotRecord::number, wanted)) return wanted;
  int number = 0;
  while (has(others, &SlotRecord::number, number)) ++number;
  return number;
}

inline std::optional<SlotRecord> parse_slot(std::string_view line) {
  const auto fields = split(line, '\t');
  if (fields.size() != fields_per_record + 1 || fields.back() != "." ||
      !std::ranges::all_of(fields, is_plain)) {
    return std::nullopt;
  }
  const auto device = parse_integer(fields[2], 16);
  const auto subsystem = parse_integer(fields[3], 16);
  const auto number = number_after("", fields[4]);
  if (fields[0].empty() || !is_pci_address(fields[1]) || !device || !subsystem || !number) {
    return std::nullopt;
  }
  return SlotRecord{.hardware_id = std::string(fields[0]),
                    .address = std::string(fields[1]),
                    .device = static_cast<std::uint16_t>(*device),
                    .subsystem = static_cast<std::uint16_t>(*subsystem),
                    .number = *number,
                    .heartbeat_seen = fields[5] == "1",
                    .unique_id = std::string(fields[6]),
                    .serial = std::string(fields[7]),
                    .firmware = std::string(fields[8])};
}

/// Matches the probed chips to the records, and returns the new records in address order. A lost
/// chip keeps its record until another chip takes its slot.
inline std::vector<SlotRecord> assign_slots(std::vector<SlotRecord> records,
                                            std::vector<ProbeResult> probed) {
  clear_invalid_ids(probed);
  std::vector<SlotRecord> result;
  take_matches(records, probed, is_same_chip, result);
  take_matches(records, probed, may_be_same_chip, result);
  std::erase_if(probed, [](const ProbeResult& seen) { return !seen.number; });

  std::map<std::string, int> vacated;
  for (const auto& slot : records) {
    if (has(probed, &ProbeResult::address, slot.address)) {
      vacated[slot.address] = slot.number;
    } else if (!has(result, &SlotRecord::address, slot.address)) {
      result.push_back(slot);
    }
  }
  // Replacements go first, so that each gets the name of the chip that it replaces.
  for (const bool replacing : {true, false}) {
    for (const auto& seen : probed) {
      if (vacated.contains(seen.address) != replacing) continue;
      const auto number = free_number(replacing ? vacated[seen.address] : *seen.number, result);
      result.push_back(
          updated({.hardware_id = new_hardware_id(seen, result), .number = number}, seen));
    }
  }
  std::ranges::sort(result,
                    [](const SlotRecord& a, const SlotRecord& b) { return a.address < b.address; });
  return result;
}

inline std::string hex_id(std::uint16_t id) {
  std::array<char, 5> digits{};
  std::snprintf(digits.data(), digits.size(), "%04x", id);
  return digits.data();
}

inline std::string to_text(const std::vector<SlotRecord>& records) {
  std::string text;
  for (const auto& slot : records) {
    for (const auto& field :
         {slot.hardware_id, slot.address, hex_id(slot.device), hex_id(slot.subsystem),
          std::to_string(slot.number), std::string(slot.heartbeat_seen ? "1" : "0"), slot.unique_id,
          slot.serial, slot.firmware}) {
      text += field + '\t';
    }
    text += ".\n";  // The final dot shows that the line is whole.
  }
  return text;
}

/// Skips damaged lines.
inline std::vector<SlotRecord> parse_slots(std::string_view text) {
  std::vector<SlotRecord> records;
  for (const auto line : split(text, '\n')) {
    const auto slot = parse_slot(line);
    if (slot && !has(records, &SlotRecord::hardware_id, slot->hardware_id) &&
        !has(records, &SlotRecord::address, slot->address) &&
        !has(records, &SlotRecord::number, slot->number)) {
      records.push_back(*slot);
    }
  }
  return records;
}

}  // namespace detail

/// A scan calls update, lists the records of the chips that it found, and calls save. A chip that
/// has left the bus keeps its record until another takes its slot. Not thread-safe.
class SlotTable {
 public:
  explicit SlotTable(Host host);

  /// Returns whether a slot that had a chip now has another.
  bool update(std::vector<ProbeResult> probed);
  void note_heartbeat(const std::string& hardware_id);
  [[nodiscard]] const std::vector<SlotRecord>& records() const { return records_; }

  /// Writes only what has changed. A failure is added to `problems`, and tried again next time.
  void save(std::vector<std::string>& problems) {
    file_.store(detail::to_text(records_), problems);
  }

 private:
  StateFile file_;
  std::vector<SlotRecord> records_;
};

inline SlotTable::SlotTable(Host host)
    : file_(host, "slots.tsv", "a chip that is unhealthy at the next start may change its name") {
  file_.load([this](const std::string& text) { records_ = detail::parse_slots(text); });
}

inline bool SlotTable::update(std::vector<ProbeResult> probed) {
  const auto before = records_;
  records_ = detail::assign_slots(before, std::move(probed));
  return std::ranges::any_of(before, [&](const SlotRecord& old) {
    return std::ranges::any_of(records_, [&](const SlotRecord& slot) {
      return slot.address == old.address && slot.hardware_id != old.hardware_id;
    });
  });
}

inline void SlotTable::note_heartbeat(const std::string& hardware_id) {
  for (auto& slot : records_)
    slot.heartbeat_seen = slot.heartbeat_seen || slot.hardware_id == hardware_id;
}

}  // namespace polydra::common
