#include "core/base/locks.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <thread>

#include "core/base/error.hpp"
#include "core/base/files.hpp"
#include "core/base/text.hpp"

namespace polydra::core {
namespace {

// The kernel offers no timed wait for file locks.
template <class Attempt>
bool retry(TimePoint deadline, const std::stop_token& stop, const Attempt& attempt) {
  for (Duration pause = 100us; !attempt(); pause = std::min<Duration>(pause * 2, 20ms)) {
    if (Clock::now() >= deadline || stop.stop_requested()) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

bool set_lock(const Fd& file, short type, off_t start, off_t length) {
  struct flock range {};
  range.l_type = type;
  range.l_whence = SEEK_SET;
  range.l_start = start;
  range.l_len = length;
  return ::fcntl(file.get(), F_OFD_SETLK, &range) == 0;
}

// On a frozen file system, O_CREAT waits even if the file exists.
Fd open_lock_file(const fs::path& path) {
  Fd file(::open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW));
  return file ? std::move(file) : open_or_create(path);
}

}  // namespace

std::optional<FileLock> FileLock::try_take(const fs::path& path) { return try_lock(path, LOCK_EX); }

std::optional<FileLock> FileLock::try_share(const fs::path& path) {
  return try_lock(path, LOCK_SH);
}

std::optional<FileLock> FileLock::try_lock(const fs::path& path, int operation) {
  Fd file;
  try {
    file = open_lock_file(path);
  } catch (const Error&) {
    file = Fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) throw;
  }
  if (::flock(file.get(), operation | LOCK_NB) == 0) return FileLock(std::move(file));
  if (errno == EWOULDBLOCK) return std::nullopt;
  throw SystemError("lock", path.native());
}

std::optional<FileLock> FileLock::try_take_until(const fs::path& path, TimePoint deadline) {
  std::optional<FileLock> lock;
  retry(deadline, {}, [&] { return (lock = try_take(path)).has_value(); });
  return lock;
}

FileLock FileLock::take(const fs::path& path, Duration timeout) {
  if (auto lock = try_take_until(path, after(timeout))) return std::move(*lock);
  if (const auto cause = DiskWait::stalled()) throw Error("{}", *cause);
  throw Error("another process has held {} for {} s; is another agent stopped or hung?",
              path.native(), whole_seconds(timeout));
}

// Closing is not enough: a child that is being started holds a copy until it execs.
FileLock::~FileLock() {
  if (file_) ::flock(file_.get(), LOCK_UN);
}

KeyLock::KeyLock(const fs::path& path) : path_(path.native()), file_(open_lock_file(path)) {}

KeyLock::~KeyLock() {
  if (file_) set_lock(file_, F_UNLCK, 0, 0);
}

bool KeyLock::try_add(const std::vector<std::string>& keys) {
  const auto held_before = held_.size();
  for (const auto& key : keys) {
    const auto byte = static_cast<off_t>(stable_hash(key) >> 2);
    if (std::ranges::find(held_, byte) != held_.end()) continue;
    if (!set_lock(file_, F_WRLCK, byte, 1)) {
      if (errno != EAGAIN && errno != EACCES) throw SystemError("lock", path_);
      for (; held_.size() > held_before; held_.pop_back())
        set_lock(file_, F_UNLCK, held_.back(), 1);
      return false;
    }
    held_.push_back(byte);
  }
  return true;
}

bool KeyLock::add(const std::vector<std::string>& keys, TimePoint deadline,
                  const std::stop_token& stop) {
  return retry(deadline, stop, [&] { return try_add(keys); });
}

}  // namespace polydra::core
