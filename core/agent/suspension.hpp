#pragma once

#include "core/base/path_watcher.hpp"
#include "core/devices/scan.hpp"

namespace polydra::core {

/// Decides when a backend without hardware needs no process, and watches the machine in its place.
/// For one thread.
class Suspension {
 public:
  /// The watcher calls `on_change`, and must stop before this is destroyed.
  Suspension(const fs::path& host_root, PathWatcher& watcher, std::function<void()> on_change)
      : bus_(host_root / "sys/bus/pci/devices"),
        watcher_(watcher),
        on_change_(std::move(on_change)) {}

  void begin_scan();
  /// Returns the time from which a scan with this outcome may be the process's last, or never.
  TimePoint end_scan(const ScanOutcome& outcome, TimePoint now);
  /// Whether anything has happened since the last scan began that the backend has to look at.
  bool is_disturbed() { return path_changed_ || bus_may_have_vendor(); }
  /// The process is needed, or is a new one, so its earlier scans no longer count.
  void postpone() { due_ = never; }
  /// The backend gets a new process, and keeps it longer than the last, so that unrelated changes
  /// to a watched path cannot start one after another.
  void resume();

 private:
  bool bus_may_have_vendor();

  const fs::path bus_;
  PathWatcher& watcher_;
  const std::function<void()> on_change_;
  std::atomic<bool> path_changed_ = false;
  TimePoint due_ = never;
  /// Changes come in bursts, and one process should serve a whole burst.
  Duration quiet_time_ = 1s;
  std::set<std::uint16_t> vendors_;
  std::set<std::pair<std::string, bool>> watched_;
  /// The inode numbers of other vendors' functions, by address. Hot-plug gives an entry a new one.
  std::map<std::string, std::uint64_t> foreign_;
};

}  // namespace polydra::core
