// A stalled disk gives no error: calls just do not return. So each call that needs a disk says that
// it is waiting, and other threads can name the cause of what they see.
#pragma once

#include <list>
#include <optional>
#include <string>

#include "core/base/clock.hpp"

namespace polydra::core {

/// How long the disk, or the ledger's lock, may keep a call waiting before that is a problem.
inline constexpr auto stall_threshold = 5s;

/// Why claims cannot be served, when the fault is neither a backend's nor the cluster's.
struct Stall {
  std::string cause;
  bool restart_helps = false;
};

/// Marks the calling thread as waiting for a disk. `action` and `path` must outlive it.
class DiskWait {
 public:
  DiskWait(const char* action, const std::string& path);
  DiskWait(const DiskWait&) = delete;
  DiskWait& operator=(const DiskWait&) = delete;
  ~DiskWait();

  /// Describes the process's oldest wait, if it has lasted that long.
  static std::optional<std::string> stalled(Duration at_least = stall_threshold);

 private:
  const char* const action_;
  const std::string& path_;
  const TimePoint began_ = Clock::now();
  std::list<const DiskWait*>::iterator position_;
};

}  // namespace polydra::core
