// Locks that hold across threads and processes, and that the kernel frees when their owner dies.
#pragma once

#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "core/base/clock.hpp"
#include "core/base/files.hpp"

namespace polydra::core {

/// A lock on a whole file. It can be taken on a read-only disk, if the file exists.
class FileLock {
 public:
  /// Returns nothing if someone else holds it.
  static std::optional<FileLock> try_take(const fs::path& path);
  /// Like try_take, but others may share it.
  static std::optional<FileLock> try_share(const fs::path& path);
  static std::optional<FileLock> try_take_until(const fs::path& path, TimePoint deadline);
  /// For locks that are only ever held briefly; throws if this one is not.
  static FileLock take(const fs::path& path, Duration timeout = 10s);

  FileLock(FileLock&&) = default;
  FileLock& operator=(FileLock&&) = default;
  ~FileLock();

  [[nodiscard]] const Fd& file() const { return file_; }

 private:
  explicit FileLock(Fd file) : file_(std::move(file)) {}
  static std::optional<FileLock> try_lock(const fs::path& path, int operation);

  Fd file_;
};

/// Locks on names. Each is one byte of a shared file, so no lock leaves a file behind.
class KeyLock {
 public:
  explicit KeyLock(const fs::path& path);
  KeyLock(KeyLock&&) = default;
  ~KeyLock();

  /// Adds all of the keys to this lock, or none.
  [[nodiscard]] bool try_add(const std::vector<std::string>& keys);
  [[nodiscard]] bool add(const std::vector<std::string>& keys, TimePoint deadline,
                         const std::stop_token& stop);

 private:
  std::string path_;
  Fd file_;
  std::vector<off_t> held_;
};

}  // namespace polydra::core
