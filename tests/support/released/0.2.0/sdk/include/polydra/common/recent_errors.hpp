// The kernel's error counts only rise until a driver is reloaded, so a count above 0 does not say
// that anything is wrong now. This remembers when each count last rose, in errors.tsv.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <polydra/common/state_file.hpp>
#include <polydra/common/text.hpp>
#include <string>
#include <vector>

namespace polydra::common {

/// A scan calls is_recent for each count, and then save. Not thread-safe.
class RecentErrors {
 public:
  /// An error is recent for `window`, through restarts too.
  RecentErrors(Host host, std::chrono::seconds window);

  /// Whether the count of this name has risen within the window. The name has no tab or newline.
  /// A count that cannot be read now keeps its last value. The errors in the first count that is
  /// ever seen are of unknown age, and are not recent. So are those of a count that was last read
  /// longer ago than both the window and a minute.
  bool is_recent(const std::string& name, std::optional<std::int64_t> count);

  /// Writes what has changed, and twice in a window when the counts were read. A failure is added
  /// to `problems`, and tried again next time.
  void save(std::vector<std::string>& problems);

 private:
  struct Track {
    std::int64_t count = 0;
    std::int64_t rose_at = 0;  ///< In seconds since 1970; 0 for never.
    std::int64_t read_at = 0;
  };

  /// A window that is shorter than the time between two scans must not hide every error.
  [[nodiscard]] std::int64_t longest_gap() const {
    return std::max<std::int64_t>(window_.count(), 60);
  }

  StateFile file_;
  std::chrono::seconds window_;
  std::map<std::string, Track> tracks_;
};

inline RecentErrors::RecentErrors(Host host, std::chrono::seconds window)
    : file_(host, "errors.tsv", "a restart forgets a chip's recent errors"), window_(window) {
  file_.load([this](const std::string& text) {
    for (const auto line : split(text, '\n')) {
      const auto fields = split(line, '\t');
      if (fields.size() < 3) continue;
      const auto count = parse_integer(fields[1]);
      const auto time = parse_integer(fields[2]);
      const auto read_at = fields.size() > 3 ? parse_integer(fields[3]).value_or(0) : 0;
      if (count && time && *time >= 0) tracks_[std::string(fields[0])] = {*count, *time, read_at};
    }
  });
}

inline bool RecentErrors::is_recent(const std::string& name, std::optional<std::int64_t> count) {
  if (!count && !tracks_.contains(name)) return false;
  const std::int64_t now = std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
  auto& track = tracks_.try_emplace(name, Track{count.value_or(0)}).first->second;
  // A lower count has started again from 0, so whatever it has is new.
  if (count && *count != track.count)
    track = {*count, *count > 0 && track.read_at >= now - longest_gap() ? now : 0};
  if (count) track.read_at = now;
  // A clock that was set back must not prolong the window.
  if (track.rose_at > now) track.rose_at = now;
  return track.rose_at != 0 && now - track.rose_at < window_.count();
}

inline void RecentErrors::save(std::vector<std::string>& problems) {
  std::string text;
  for (const auto& [name, track] : tracks_) {
    const auto read_at = track.read_at - track.read_at % (longest_gap() / 2);
    text += name + '\t' + std::to_string(track.count) + '\t' + std::to_string(track.rose_at) +
            '\t' + std::to_string(read_at) + '\n';
  }
  file_.store(text, problems);
}

}  // namespace polydra::common
