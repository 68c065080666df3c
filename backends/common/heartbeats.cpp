#include "common/heartbeats.hpp"

#include <algorithm>
#include <thread>

#include "common/sysfs.hpp"

namespace polydra::common {
namespace {

using namespace std::chrono_literals;

/// For a counter that may never move, and so is not worth all of the timeout.
constexpr auto glance = 300ms;
constexpr std::int64_t all_ones = 0xFFFFFFFF;

bool should_beat(const std::string& id, const std::vector<Seat>& seats) {
  const auto own = std::find_if(seats.begin(), seats.end(),
                                [&](const Seat& seat) { return seat.hardware_id == id; });
  return own != seats.end() && std::any_of(seats.begin(), seats.end(), [&](const Seat& seat) {
           return seat.has_beaten && seat.device == own->device && seat.firmware == own->firmware;
         });
}

}  // namespace

std::set<std::string> Heartbeats::stalled(const std::map<std::string, std::filesystem::path>& files,
                                          Roster& roster) {
  std::erase_if(tracks_, [&](const auto& track) { return !files.contains(track.first); });
  std::set<std::string> undecided;
  for (const auto& [id, file] : files) {
    if (!tracks_.contains(id)) undecided.insert(id);
    sample(id, file, roster);
  }
  const auto is_decided = [&](const std::string& id) {
    const auto track = tracks_.find(id);
    return track == tracks_.end() || track->second.moved ||
           track->second.still_for >= (should_beat(id, roster.seats()) ? timeout_ : glance);
  };
  for (std::erase_if(undecided, is_decided); !undecided.empty();
       std::erase_if(undecided, is_decided)) {
    std::this_thread::sleep_for(50ms);
    for (const auto& id : undecided) sample(id, files.at(id), roster);
  }

  std::set<std::string> stalled;
  for (const auto& [id, track] : tracks_) {
    if (track.still_for >= timeout_ && should_beat(id, roster.seats())) stalled.insert(id);
  }
  return stalled;
}

void Heartbeats::sample(const std::string& id, const std::filesystem::path& file, Roster& roster) {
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
    if (track.count != all_ones && *count != all_ones) roster.note_heartbeat(id);
    track = {.count = *count, .since = now, .moved = true};
  }
  track.still_for = now - track.since;
}

}  // namespace polydra::common
