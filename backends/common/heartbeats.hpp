// Finds firmware that has stopped, by a counter that it should keep raising.
#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <set>
#include <string>

#include "common/roster.hpp"

namespace polydra::common {

/// Not every firmware is known to count. So a counter that stands still means a stall only once it
/// has been seen to move, on that chip or on another of its type and firmware.
class Heartbeats {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Heartbeats(Clock::duration timeout) : timeout_(timeout) {}

  /// Takes each chip's counter file by hardware id, and returns the ids of the stalled ones. Chips
  /// that are new to it are watched until they beat, for up to `timeout` in all, so that even the
  /// first answer after a restart is right.
  std::set<std::string> stalled(const std::map<std::string, std::filesystem::path>& files,
                                Roster& roster);

 private:
  struct Track {
    std::int64_t count = 0;
    Clock::time_point since;
    Clock::duration still_for{};
    bool moved = false;
  };

  void sample(const std::string& id, const std::filesystem::path& file, Roster& roster);

  Clock::duration timeout_;
  std::map<std::string, Track> tracks_;
};

}  // namespace polydra::common
