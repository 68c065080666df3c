#include "common/health.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>
#include <thread>

#include "common/sysfs.hpp"
#include "common/threads.hpp"

namespace polydra::common {
namespace {

using namespace std::chrono_literals;

/// A counter that was never seen to move may never do so, and is watched only this long.
constexpr auto short_timeout = 300ms;
constexpr std::int64_t all_ones = 0xFFFFFFFF;

bool expects_heartbeat(const std::string& id, const std::vector<SlotRecord>& records) {
  const auto own =
      std::ranges::find_if(records, [&](const SlotRecord& slot) { return slot.hardware_id == id; });
  return own != records.end() && std::ranges::any_of(records, [&](const SlotRecord& slot) {
           return slot.heartbeat_seen && slot.device == own->device &&
                  slot.firmware == own->firmware;
         });
}

constexpr const char* setting = "health_interval_ms";
constexpr std::int64_t shortest = 100;
constexpr std::int64_t longest = 3'600'000;

}  // namespace

std::set<std::string> Heartbeats::stalled(const std::map<std::string, std::filesystem::path>& files,
                                          SlotTable& table) {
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
               (expects_heartbeat(id, table.records()) ? timeout_ : short_timeout);
  };
  for (std::erase_if(undecided, is_decided); !undecided.empty();
       std::erase_if(undecided, is_decided)) {
    std::this_thread::sleep_for(50ms);
    for (const auto& id : undecided) sample(id, files.at(id), table);
  }

  std::set<std::string> stalled;
  for (const auto& [id, track] : tracks_) {
    if (track.unchanged_for >= timeout_ && expects_heartbeat(id, table.records()))
      stalled.insert(id);
  }
  return stalled;
}

void Heartbeats::sample(const std::string& id, const std::filesystem::path& file,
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

void HealthTimer::describe(Description out) {
  out.setting({setting, Type::integer, "2000", "How often the chips' health is read"});
}

HealthTimer::HealthTimer(Host host, std::function<bool()> has_changed)
    : host_(host),
      has_changed_(std::move(has_changed)),
      interval_(host.int_setting(setting).value()) {
  if (interval_.count() < shortest || interval_.count() > longest) {
    throw std::runtime_error(fmt::format("the setting {} is {}; it must be from {} to {}", setting,
                                         interval_.count(), shortest, longest));
  }
}

void HealthTimer::run_while(bool has_chips) {
  if (!has_chips || host_.read_only()) {
    thread_ = {};
  } else if (!thread_.joinable()) {
    thread_ = std::jthread([this](const std::stop_token& stop) {
      name_thread("health-timer");
      while (pause(interval_, stop)) check();
    });
  }
}

void HealthTimer::check() const {
  try {
    if (has_changed_()) host_.changed();
  } catch (const std::exception&) {
    // The scan will meet the same error, and can report it.
    host_.changed();
  }
}

}  // namespace polydra::common
