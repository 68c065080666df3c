#pragma once

#include <poll.h>

#include <functional>
#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "core/base/clock.hpp"
#include "core/base/files.hpp"

struct inotify_event;

namespace polydra::core {

/// Reports changes to paths and to the entries directly in them. A path may be missing, be removed
/// and come back. Callbacks run within `wait`, and must be quick.
///
/// A path that the kernel has no inotify instance or watch left for is polled, until it has.
class PathWatcher {
 public:
  /// `entry` is the name that changed within the path, or empty if anything may have.
  using Callback = std::function<void(const std::string& entry)>;
  /// Told why paths are polled when that begins, and nothing when it ends.
  using ShortageListener = std::function<void(const std::optional<std::string>&)>;
  enum class Writes { ignore, report };

  explicit PathWatcher(ShortageListener on_shortage);

  /// For any thread.
  void add(const fs::path& path, Writes writes, Callback callback);

  /// Waits until a path changes, one of the other descriptors is ready or `interrupt` is called,
  /// and reports the changes. One thread calls this in a loop.
  void wait(std::span<pollfd> others = {});
  void interrupt();

 private:
  /// By entry, with the path's own under the empty name.
  using Stamps = std::map<std::string, FileStamp>;

  struct Watch {
    fs::path path;
    Writes writes;
    Callback callback;
    int own = -1;
    /// On each existing ancestor, the name that leads to the path.
    std::map<int, std::string> ancestors{};
    /// What the kernel lacked when the watch was last armed, if anything.
    std::optional<std::string> shortage{};
    /// What the last poll saw, while the path is polled.
    Stamps seen{};
  };

  static Stamps stamps_of(const Watch& watch);
  void arm(Watch& watch);
  void read_events();
  void handle(const inotify_event& event);
  void poll_unarmed();
  void announce_shortage();

  const ShortageListener on_shortage_;
  Fd wake_;
  std::mutex mutex_;
  Fd inotify_;
  std::vector<Watch> watches_;
  std::optional<std::string> announced_;
  TimePoint next_poll_{};
};

}  // namespace polydra::core
