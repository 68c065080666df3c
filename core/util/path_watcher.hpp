#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "core/util/files.hpp"

struct inotify_event;

namespace polydra::core {

/// Reports changes to paths and to the entries directly in them. A path may be missing, be removed
/// and come back. Callbacks run on the watcher's thread, and must be quick.
class PathWatcher {
 public:
  /// `entry` is the name that changed within the path, or empty if anything may have.
  using Callback = std::function<void(const std::string& entry)>;
  enum class Writes { ignore, report };

  PathWatcher();
  ~PathWatcher() { stop(); }

  void add(const fs::path& path, Writes writes, Callback callback);

  /// No callback runs once this returns.
  void stop();

 private:
  struct Watch {
    fs::path path;
    Writes writes;
    Callback callback;
    int own = -1;
    /// On each existing ancestor, the name that leads to the path.
    std::map<int, std::string> ancestors{};
  };

  void arm(Watch& watch) const;
  void run();
  void handle(const inotify_event& event);

  Fd inotify_;
  Fd stop_;
  std::mutex mutex_;
  std::vector<Watch> watches_;
  std::jthread thread_;
};

}  // namespace polydra::core
