// Which chip sits in which slot. A sick chip cannot say who it is, and its hardware id must not
// change for that, so what each one last said is kept on disk.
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
struct Sighting {
  std::string address;
  std::uint16_t device = 0;
  std::uint16_t subsystem = 0;
  std::optional<int> number;  ///< Of its node. A chip is not seated before it has had one.
  std::string unique_id;
  std::string serial;  ///< Its board's, so other chips may have it too.
  std::string firmware;
};

/// The latest that is known of a chip.
struct Seat {
  std::string hardware_id;
  std::string address;
  std::uint16_t device = 0;
  std::uint16_t subsystem = 0;
  int number = 0;  ///< For its name: unique, and if possible that of its first node.
  bool has_beaten = false;
  std::string unique_id;
  std::string serial;
  std::string firmware;
  bool operator==(const Seat&) const = default;
};

/// In address order. A lost chip keeps its seat until another takes the slot.
std::vector<Seat> reseated(std::vector<Seat> seats, std::vector<Sighting> sightings);

std::string to_text(const std::vector<Seat>& seats);
/// Skips damaged lines.
std::vector<Seat> parse_seats(std::string_view text);

class Roster {
 public:
  Roster(const std::filesystem::path& state_dir, bool read_only);

  /// Returns whether a slot that had a chip now has another.
  bool update(std::vector<Sighting> sightings);
  void note_heartbeat(const std::string& hardware_id);
  [[nodiscard]] const std::vector<Seat>& seats() const { return seats_; }

  /// Writes only what has changed. A failure is added to `problems`, and tried again next time.
  void save(std::vector<std::string>& problems);

 private:
  StateFile file_;
  bool read_only_;
  std::vector<Seat> seats_;
};

}  // namespace polydra::common
