#include "core/base/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "core/base/error.hpp"

namespace polydra::core {
namespace {

struct DiskWaits {
  std::mutex mutex;
  std::list<const DiskWait*> oldest_first;
};

DiskWaits& disk_waits() {
  static DiskWaits waits;
  return waits;
}

}  // namespace

DiskWait::DiskWait(const char* action, const std::string& path) : action_(action), path_(path) {
  auto& [mutex, waits] = disk_waits();
  const std::lock_guard lock(mutex);
  position_ = waits.insert(waits.end(), this);
}

DiskWait::~DiskWait() {
  auto& [mutex, waits] = disk_waits();
  const std::lock_guard lock(mutex);
  waits.erase(position_);
}

// The text leaves out the time so far, so that a lasting stall is logged once.
std::optional<std::string> DiskWait::stalled(Duration at_least) {
  auto& [mutex, waits] = disk_waits();
  const std::lock_guard lock(mutex);
  if (waits.empty() || Clock::now() - waits.front()->began_ < at_least) return std::nullopt;
  return fmt::format(
      "the disk is stalled: an attempt to {} {} has not returned; check the node's disk, its load "
      "and dmesg",
      waits.front()->action_, waits.front()->path_);
}

std::optional<std::string> read_file(const fs::path& path, std::size_t limit) {
  const DiskWait waiting("read", path.native());
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file && (errno == ENOENT || errno == ENOTDIR)) return std::nullopt;
  if (!file) throw SystemError("read", path.native());
  // Opening must not wait for a pipe's writer, but reading must: `--config <(...)` is a pipe.
  ::fcntl(file.get(), F_SETFL, 0);
  std::string content;
  std::array<char, 8 * kib> block{};
  while (true) {
    const auto count = ::read(file.get(), block.data(), block.size());
    if (count == 0) return content;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw SystemError("read", path.native());
    content.append(block.data(), count);
    if (content.size() > limit) {
      throw Error("{} is larger than the limit of {} KiB", path.native(), limit / kib);
    }
  }
}

std::string read_required_file(const fs::path& path, std::size_t limit) {
  auto content = read_file(path, limit);
  if (!content) throw SystemError("read", path.native(), ENOENT);
  return std::move(*content);
}

Fd open_or_create(const fs::path& path, int extra_flags, mode_t mode) {
  const DiskWait waiting("open", path.native());
  const int flags = O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | extra_flags;
  Fd file(::open(path.c_str(), flags, mode));
  if (!file && errno == ENOENT) {
    make_directories(path.parent_path());
    file = Fd(::open(path.c_str(), flags, mode));
  }
  if (!file) throw SystemError("write", path.native());
  return file;
}

void write_at(const Fd& file, std::string_view bytes, std::size_t offset, const fs::path& path) {
  const DiskWait waiting("write", path.native());
  while (!bytes.empty()) {
    const auto count = ::pwrite(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw SystemError("write", path.native());
    bytes.remove_prefix(count);
    offset += count;
  }
}

fs::path staging_path(const fs::path& path) { return path.native() + ".tmp"; }

void replace_file(const fs::path& path, std::string_view content, Sync sync, mode_t mode) {
  const DiskWait waiting("write", path.native());
  const auto staging = staging_path(path);
  const auto file = open_or_create(staging, O_TRUNC, mode);
  try {
    write_at(file, content, 0, path);
    if (sync == Sync::yes) sync_file(file, path);
    if (::rename(staging.c_str(), path.c_str()) != 0) throw SystemError("write", path.native());
  } catch (...) {
    ::unlink(staging.c_str());
    throw;
  }
  if (sync == Sync::yes) sync_directory(path.parent_path());
}

void sync_file(const Fd& file, const fs::path& path) {
  const DiskWait waiting("sync", path.native());
  if (::fsync(file.get()) != 0) throw SystemError("sync", path.native());
}

void sync_data(const Fd& file, const fs::path& path) {
  const DiskWait waiting("sync", path.native());
  if (::fdatasync(file.get()) != 0) throw SystemError("sync", path.native());
}

void sync_directory(const fs::path& directory) {
  const Fd opened(::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!opened) throw SystemError("open", directory.native());
  sync_file(opened, directory);
}

void make_directories(const fs::path& directory) {
  std::error_code unreadable;
  if (directory.empty() || fs::is_directory(directory, unreadable)) return;
  make_directories(directory.parent_path());
  const DiskWait waiting("create", directory.native());
  if (::mkdir(directory.c_str(), 0755) != 0) {
    if (errno == EEXIST) return;
    throw SystemError("create the directory", directory.native());
  }
  // A synced file is still lost with a directory that was not.
  sync_directory(directory / "..");
}

void remove_file(const fs::path& path) {
  const DiskWait waiting("remove", path.native());
  if (::unlink(path.c_str()) == 0 || errno == ENOENT || errno == ENOTDIR) return;
  const int cause = errno;
  // A read-only disk refuses even to remove what is not there.
  if (stamp_of(path)) throw SystemError("remove", path.native(), cause);
}

std::vector<std::string> list_directory(const fs::path& directory) {
  const DiskWait waiting("list", directory.native());
  std::error_code error;
  std::vector<std::string> names;
  for (fs::directory_iterator entry(directory, error), end; !error && entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  if (error && error.value() != ENOENT) {
    throw SystemError("list", directory.native(), error.value());
  }
  std::ranges::sort(names);
  return names;
}

bool path_exists(const fs::path& path) {
  if (stamp_of(path)) return true;
  if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP) return false;
  throw SystemError("examine", path.native());
}

std::optional<FileStamp> stamp_of(const fs::path& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return std::nullopt;
  return FileStamp{status.st_ino, status.st_size,
                   status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec};
}

bool is_served(const fs::path& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.native().copy(address.sun_path, sizeof address.sun_path - 1);
  const Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket) throw SystemError("connect to", path.native());
  return ::connect(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0;
}

}  // namespace polydra::core
