// Health checks for chips whose state can only be polled.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <polydra/common/slot_table.hpp>
#include <polydra/common/sysfs.hpp>
#include <polydra/common/threads.hpp>
#include <polydra/host.hpp>
#include <polydra/sinks.hpp>
#include <set>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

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
  /// A counter that was never seen to move may never do so, and is watched only this long.
  static constexpr std::chrono::milliseconds short_timeout{300};
  static constexpr std::int64_t all_ones = 0xFFFFFFFF;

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
  /// Describes the setting health_interval_ms, which the constructor needs.
  static void describe(Description out);

  /// `has_changed` runs on the timer's thread, so whatever it uses must outlive the timer.
  HealthTimer(Host host, std::function<bool()> has_changed);

  /// Starts or stops the thread. A node without chips has none.
  void run_while(bool has_chips);

 private:
  static constexpr const char* setting = "health_interval_ms";
  static constexpr std::int64_t shortest = 100;
  static constexpr std::int64_t longest = 3'600'000;

  void check() const;

  Host host_;
  std::function<bool()> has_changed_;
  std::chrono::milliseconds interval_;
  std::jthread thread_;
};

namespace detail {

inline bool expects_heartbeat(const std::string& id, const std::vector<SlotRecord>& records) {
  const auto own =
      std::ranges::find_if(records, [&](const SlotRecord& slot) { return slot.hardware_id == id; });
  return own != records.end() && std::ranges::any_of(records, [&](const SlotRecord& slot) {
           return slot.heartbeat_seen && slot.device == own->device &&
                  slot.firmware == own->firmware;
         });
}

}  // namespace detail

inline std::set<std::string> Heartbeats::stalled(
    const std::map<std::string, std::filesystem::path>& files, SlotTable& table) {
  std::erase_if(tracks_, [&](const auto& track) { return !files.contains(track.first); });
  std::set<std::string> undecided;
  for (const auto& [id, file] : files) {
    if (!tracks_.contains(id)) undecided.insert(id);
    sample(id, file, table);
  }
  const auto is_decided = [&](const std::string& id) {
    const auto track = tracks_.find(id);
    return track == tracks_.end() || track->second.moved ||
           track->second.unchanged_for >=
               (detail::expects_heartbeat(id, table.records()) ? timeout_ : short_timeout);
  };
  for (std::erase_if(undecided, is_decided); !undecided.empty();
       std::erase_if(undecided, is_decided)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    for (const auto& id : undecided) sample(id, files.at(id), table);
  }

  std::set<std::string> stalled;
  for (const auto& [id, track] : tracks_) {
    if (track.unchanged_for >= timeout_ && detail::expects_heartbeat(id, table.records()))
      stalled.insert(id);
  }
  return stalled;
}

inline void Heartbeats::sample(const std::string& id, const std::filesystem::path& file,
                               SlotTable& table) {
  const auto count = read_number(file);
  if (!count) {
    tracks_.erase(id);
    return;
  }
  const auto now = Clock::now();
  auto& track = tracks_.try_emplace(id, Track{*count, now}).first->second;
  // Any change counts, since a reset starts the counter again.
  if (track.count != *count) {
    // A chip that hangs or recovers has not shown by that alone that its firmware counts.
    if (track.count != all_ones && *count != all_ones) table.note_heartbeat(id);
    track = {.count = *count, .since = now, .moved = true};
  }
  track.unchanged_for = now - track.since;
}

inline void HealthTimer::describe(Description out) {
  out.setting({setting, Type::integer, "2000", "How often the chips' health is read"});
}

inline HealthTimer::HealthTimer(Host host, std::function<bool()> has_changed)
    : host_(host),
      has_changed_(std::move(has_changed)),
      interval_(host.int_setting(setting).value()) {
  if (interval_.count() < shortest || interval_.count() > longest) {
    throw std::runtime_error(std::string("the setting ") + setting + " is " +
                             std::to_string(interval_.count()) + "; it must be from " +
                             std::to_string(shortest) + " to " + std::to_string(longest));
  }
}

inline void HealthTimer::run_while(bool has_chips) {
  if (!has_chips || host_.read_only()) {
    thread_ = {};
  } else if (!thread_.joinable()) {
    thread_ = std::jthread([this](const std::stop_token& stop) {
      name_thread("health-timer");
      while (pause(interval_, stop)) check();
    });
  }
}

inline void HealthTimer::check() const {
  try {
    if (has_changed_()) host_.changed();
  } catch (const std::exception&) {
    // The scan will meet the same error, and can report it.
    host_.changed();
  }
}

}  // namespace polydra::common
