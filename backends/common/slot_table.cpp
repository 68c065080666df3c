#include "common/slot_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "common/pci.hpp"
#include "common/text.hpp"

namespace polydra::common {
namespace {

constexpr std::size_t fields_per_record = 9;

bool is_plain(std::string_view text) {
  return text.size() <= 64 &&
         std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
}

template <class Item, class Value>
bool has(const std::vector<Item>& items, Value Item::*member, const Value& value) {
  return std::ranges::any_of(items, [&](const Item& item) { return item.*member == value; });
}

void clear_invalid_ids(std::vector<ProbeResult>& probed) {
  std::map<std::string, int> uses;
  for (const auto& seen : probed) ++uses[seen.unique_id];
  for (auto& seen : probed) {
    if (uses[seen.unique_id] > 1) seen.unique_id.clear();
    for (auto* text : {&seen.unique_id, &seen.serial, &seen.firmware}) {
      if (!is_plain(*text)) text->clear();
    }
  }
}

bool is_same_chip(const SlotRecord& slot, const ProbeResult& seen) {
  return !seen.unique_id.empty() && slot.unique_id == seen.unique_id;
}

bool may_be_same_chip(const SlotRecord& slot, const ProbeResult& seen) {
  const auto agree = [](const auto& a, const auto& b) { return a.empty() || b.empty() || a == b; };
  return slot.address == seen.address && slot.device == seen.device &&
         agree(slot.unique_id, seen.unique_id) && agree(slot.serial, seen.serial);
}

SlotRecord updated(SlotRecord slot, const ProbeResult& seen) {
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
void take_matches(std::vector<SlotRecord>& records, std::vector<ProbeResult>& probed,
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

std::string new_hardware_id(const ProbeResult& seen, const std::vector<SlotRecord>& others) {
  auto id = seen.unique_id;
  if (id.empty())
    id = (seen.serial.empty() ? "pci" : seen.serial.substr(0, 32)) + "@" + seen.address;
  while (has(others, &SlotRecord::hardware_id, id)) id += '+';
  return id;
}

/// Returns `wanted` if it is free, or else the lowest free number.
int free_number(int wanted, const std::vector<SlotRecord>& others) {
  if (!has(others, &SlotRecord::number, wanted)) return wanted;
  int number = 0;
  while (has(others, &SlotRecord::number, number)) ++number;
  return number;
}

std::optional<SlotRecord> parse_slot(std::string_view line) {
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

}  // namespace

std::vector<SlotRecord> assign_slots(std::vector<SlotRecord> records,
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

std::string to_text(const std::vector<SlotRecord>& records) {
  std::string text;
  for (const auto& slot : records) {
    // The final dot shows that the line is whole.
    text += fmt::format("{}\t{}\t{:04x}\t{:04x}\t{}\t{:d}\t{}\t{}\t{}\t.\n", slot.hardware_id,
                        slot.address, slot.device, slot.subsystem, slot.number, slot.heartbeat_seen,
                        slot.unique_id, slot.serial, slot.firmware);
  }
  return text;
}

std::vector<SlotRecord> parse_slots(std::string_view text) {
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

SlotTable::SlotTable(Host host)
    : file_(host, "slots.tsv", "a chip that is unhealthy at the next start may change its name") {
  file_.load([this](const std::string& text) { records_ = parse_slots(text); });
}

bool SlotTable::update(std::vector<ProbeResult> probed) {
  const auto before = records_;
  records_ = assign_slots(before, std::move(probed));
  return std::ranges::any_of(before, [&](const SlotRecord& old) {
    return std::ranges::any_of(records_, [&](const SlotRecord& slot) {
      return slot.address == old.address && slot.hardware_id != old.hardware_id;
    });
  });
}

void SlotTable::note_heartbeat(const std::string& hardware_id) {
  for (auto& slot : records_)
    slot.heartbeat_seen = slot.heartbeat_seen || slot.hardware_id == hardware_id;
}

}  // namespace polydra::common
