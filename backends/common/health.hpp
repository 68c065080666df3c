// Health checks for chips whose state can only be polled.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <polydra/host.hpp>
#include <polydra/sinks.hpp>
#include <set>
#include <string>
#include <thread>

#include "common/slot_table.hpp"

namespace polydra::common {

/// Finds firmware that has stopped, by a counter that the firmware should keep raising. Not every
/// firmware does, so a counter that stands still means a stall only once it has been seen to move,
/// on that chip or on another of the same type and firmware.
class Heartbeats {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Heartbeats(Clock::duration timeout) : timeout_(timeout) {}

  /// Takes each chip's counter file by hardware id, and returns the ids of the stalled ones. Chips
  /// that are new to it are watched until their counters move, for up to `timeout` in all, so that
  /// even the first answer after a restart is right.
  std::set<std::string> stalled(const std::map<std::string, std::filesystem::path>& files,
                                SlotTable& table);

 private:
  struct Track {
    std::int64_t count = 0;
    Clock::time_point since;
    Clock::duration unchanged_for{};
    bool moved = false;
  };

  void sample(const std::string& id, const std::filesystem::path& file, SlotTable& table);

  Clock::duration timeout_;
  std::map<std::string, Track> tracks_;
};

/// The poll_ms of a backend that has a HealthTimer. Hot-plug raises events and the timer notices
/// faults, so the host's poll is only a fallback.
inline constexpr std::uint32_t fallback_poll_ms = 60'000;

/// Checks the chips at intervals, because sysfs raises no event when a value changes, and asks the
/// host for a scan only if something has changed. The ABI's poll_ms would scan every time.
class HealthTimer {
 public:
  static void describe(Description out);

  /// `has_changed` runs on the timer's thread, so whatever it uses must outlive the timer.
  HealthTimer(Host host, std::function<bool()> has_changed);

  /// Starts or stops the thread. A node without chips has none.
  void run_while(bool has_chips);

 private:
  void check() const;

  Host host_;
  std::function<bool()> has_changed_;
  std::chrono::milliseconds interval_;
  std::jthread thread_;
};

}  // namespace polydra::common
