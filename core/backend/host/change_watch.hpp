#pragma once

#include <atomic>
#include <set>

#include "core/backend/protocol.hpp"
#include "core/base/guarded.hpp"
#include "core/base/path_watcher.hpp"

namespace polydra::core {

/// Tells the agent when the hardware may have changed: at a kernel uevent, or at a change to a path
/// that the backend watches. For any thread, except `wait_for_call`.
class ChangeWatch {
 public:
  explicit ChangeWatch(Channel& channel);

  /// Announces changes until the agent's next message can be read. The main thread calls this.
  void wait_for_call();

  void watch(const std::string& path, PathWatcher::Writes writes);
  /// Those that are watched, each with whether writes count.
  std::map<std::string, bool> paths();
  /// Does nothing if it listens already. A failure shows among the degradations.
  void listen_for_uevents();

  /// One announcement is enough until the next scan begins.
  void announce();
  void begin_scan() { announced_ = false; }
  /// Why changes to the hardware are noticed late.
  std::vector<std::string> degradations();

 private:
  Channel& channel_;
  std::atomic<bool> announced_ = false;
  Guarded<std::optional<std::string>> watch_shortage_;
  PathWatcher watcher_;

  std::mutex mutex_;
  std::set<std::pair<std::string, PathWatcher::Writes>> watched_;
  Fd uevents_;
  std::optional<std::string> uevent_failure_;
};

}  // namespace polydra::core
