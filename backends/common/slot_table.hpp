// Which chip is in which PCI slot. An unhealthy chip cannot report its ids, and its hardware id
// must not change because of that, so the ids that each chip last reported are stored in slots.tsv.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/state_file.hpp"

namespace polydra::common {

/// What a PCI function reports now. Members that it does not report are empty.
struct ProbeResult {
  std::string address;
  std::uint16_t device = 0;
  std::uint16_t subsystem = 0;
  std::optional<int> number;  ///< The node's number. A chip gets no record until it has one.
  std::string unique_id;
  std::string serial;  ///< The board's serial, which other chips may share.
  std::string firmware;
};

/// The latest that is known of a chip.
struct SlotRecord {
  std::string hardware_id;
  std::string address;
  std::uint16_t device = 0;
  std::uint16_t subsystem = 0;
  int number = 0;  ///< Names the device. It is unique, and if possible that of the first node.
  bool heartbeat_seen = false;
  std::string unique_id;
  std::string serial;
  std::string firmware;
  bool operator==(const SlotRecord&) const = default;
};

/// Matches the probed chips to the records, and returns the new records in address order. A lost
/// chip keeps its record until another chip takes its slot.
std::vector<SlotRecord> assign_slots(std::vector<SlotRecord> records,
                                     std::vector<ProbeResult> probed);

std::string to_text(const std::vector<SlotRecord>& records);
/// Skips damaged lines.
std::vector<SlotRecord> parse_slots(std::string_view text);

class SlotTable {
 public:
  explicit SlotTable(Host host);

  /// Returns whether a slot that had a chip now has another.
  bool update(std::vector<ProbeResult> probed);
  void note_heartbeat(const std::string& hardware_id);
  [[nodiscard]] const std::vector<SlotRecord>& records() const { return records_; }

  /// Writes only what has changed. A failure is added to `problems`, and tried again next time.
  void save(std::vector<std::string>& problems) { file_.store(to_text(records_), problems); }

 private:
  StateFile file_;
  std::vector<SlotRecord> records_;
};

}  // namespace polydra::common
