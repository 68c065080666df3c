// Files, and the waits for them. A stalled disk gives no error: calls just do not return. So each
// call that needs a disk says that it is waiting, and other threads can name the cause.
#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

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

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    const Fd old(std::exchange(fd_, std::exchange(other.fd_, -1)));
    return *this;
  }
  ~Fd() {
    if (fd_ >= 0) ::close(fd_);
  }

  [[nodiscard]] int get() const { return fd_; }
  /// Hands the descriptor to another owner, which will close it.
  [[nodiscard]] int release() { return std::exchange(fd_, -1); }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

namespace fs = std::filesystem;

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = 1024 * kib;

/// Returns nothing if there is no such file. Throws if it is unreadable or longer than `limit`.
std::optional<std::string> read_file(const fs::path& path, std::size_t limit);

/// Like read_file, for a file that has to exist.
std::string read_required_file(const fs::path& path, std::size_t limit);

/// Opens for reading and writing, creating the file and its directories as needed.
Fd open_or_create(const fs::path& path, int extra_flags = 0, mode_t mode = 0600);

void write_at(const Fd& file, std::string_view bytes, std::size_t offset, const fs::path& path);

enum class Sync { no, yes };

/// Readers see the old content or the new, never a part. The caller keeps other writers of this
/// path away.
void replace_file(const fs::path& path, std::string_view content, Sync sync, mode_t mode = 0600);

/// Where replace_file puts the content first, and a killed process may leave it.
fs::path staging_path(const fs::path& path);

void sync_file(const Fd& file, const fs::path& path);
/// Like sync_file, but leaves out the file's times.
void sync_data(const Fd& file, const fs::path& path);
void sync_directory(const fs::path& directory);
void make_directories(const fs::path& directory);

/// Succeeds if there is no such file.
void remove_file(const fs::path& path);

/// Sorted names; none if the directory does not exist.
std::vector<std::string> list_directory(const fs::path& directory);

/// Throws if that cannot be told, as on a failing disk.
bool path_exists(const fs::path& path);

/// Changes whenever the file is replaced, written or has its mode changed.
struct FileStamp {
  std::uint64_t inode = 0;
  std::int64_t size = 0;
  std::int64_t changed_ns = 0;
  bool operator==(const FileStamp&) const = default;
};
std::optional<FileStamp> stamp_of(const fs::path& path);

/// Whether some process listens on the socket.
bool is_served(const fs::path& path);

}  // namespace polydra::core
