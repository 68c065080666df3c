#pragma once

#include <condition_variable>
#include <mutex>

#include "core/base/files.hpp"
#include "core/base/locks.hpp"

namespace polydra::core {

/// Keeps both threads and processes from using one ledger at once. It is meant to be held briefly,
/// so it knows when it has been held for too long, and why.
class LedgerLock {
 public:
  explicit LedgerLock(fs::path file) : path_(std::move(file)) {}

  /// Throws, naming the cause, once one holder has kept it for 10 s.
  void lock();
  void unlock();
  /// Only for the holder.
  [[nodiscard]] const Fd& file() const { return file_->file(); }

  /// Never waits. Another process's hold shows only once a thread has tried to lock.
  std::optional<Stall> stall(Duration at_least);

 private:
  FileLock lock_file();
  [[nodiscard]] Stall diagnose() const;

  const fs::path path_;
  std::optional<FileLock> file_;
  std::mutex mutex_;
  std::condition_variable freed_;
  /// By a thread of this process, which may still be waiting for the file.
  TimePoint held_since_ = never;
  /// Every attempt since then has found another process holding the file.
  TimePoint locked_out_since_ = never;
};

}  // namespace polydra::core
