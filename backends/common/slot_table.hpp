// Which chip sits in which slot. A sick chip cannot say who it is, and its hardware id must not
// change for that, so what each one last said is cached on disk.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/state_file.hpp"

namespace polydra::common {

/// A PCI function as it is now. What it does not say is empty.
struct ProbeResult {
  std::string address;
  std::uint16_t device = 0;
  std::uint16_t subsystem = 0;
  std::optional<int> number;  ///< Of its node. A chip is not assigned before it has had one.
  std::string unique_id;
  std::string serial;  ///< Its board's, so other chips may have it too.
  std::string firmware;
};

/// The latest that is known of a chip.
struct SlotRecord {
  std::string hardware_id;
  std::string address;
  std::uint16_t device = 0;
  std::uint16_t subsystem = 0;
  int number = 0;  ///< For its name: unique, and if possible that of its first node.
  bool heartbeat_seen = false;
  std::string unique_id;
  std::string serial;
  std::string firmware;
  bool operator==(const SlotRecord&) const = default;
};

/// In address order. A lost chip keeps its slot until another takes the slot.
std::vector<SlotRecord> assign_slots(std::vector<SlotRecord> records,
                                     std::vector<ProbeResult> probed);

std::string to_text(const std::vector<SlotRecord>& records);
/// Skips damaged lines.
std::vector<SlotRecord> parse_slots(std::string_view text);

class SlotTable {
 public:
  SlotTable(const std::filesystem::path& state_dir, bool read_only);

  /// Returns whether a slot that had a chip now has another.
  bool update(std::vector<ProbeResult> probed);
  void note_heartbeat(const std::string& hardware_id);
  [[nodiscard]] const std::vector<SlotRecord>& records() const { return records_; }

  /// Writes only what has changed. A failure is added to `problems`, and tried again next time.
  void save(std::vector<std::string>& problems);

 private:
  StateFile file_;
  bool read_only_;
  std::vector<SlotRecord> records_;
};

}  // namespace polydra::common
