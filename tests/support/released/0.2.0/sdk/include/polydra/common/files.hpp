// Reading and writing small files whole. Failures are thrown as std::system_error, naming the file.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace polydra::common {

/// Owns a file descriptor, or the -1 of a failed call.
class Descriptor {
 public:
  explicit Descriptor(int descriptor) : descriptor_(descriptor) {}
  Descriptor(Descriptor&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  explicit operator bool() const { return descriptor_ >= 0; }
  [[nodiscard]] int get() const { return descriptor_; }

 private:
  int descriptor_;
};

/// Throws errno as "cannot <action> <path>: <cause>".
[[noreturn]] inline void throw_errno(const char* action, const std::filesystem::path& path) {
  const int cause = errno;
  throw std::system_error(cause, std::generic_category(),
                          std::string("cannot ") + action + " " + path.string());
}

namespace detail {

inline constexpr std::size_t largest_file = std::size_t{4} << 20;

inline void write_all(const Descriptor& file, std::string_view content,
                      const std::filesystem::path& path) {
  while (!content.empty()) {
    const auto written = ::write(file.get(), content.data(), content.size());
    if (written < 0 && errno != EINTR) throw_errno("write", path);
    if (written > 0) content.remove_prefix(written);
  }
}

inline void sync_directory(const std::filesystem::path& path) {
  const Descriptor directory(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory || ::fsync(directory.get()) != 0) throw_errno("sync", path);
}

// A synced file is still lost with a directory whose own entry was not synced.
inline void create_directories_durably(const std::filesystem::path& path) {
  if (path.empty() || std::filesystem::is_directory(path)) return;
  create_directories_durably(path.parent_path());
  std::filesystem::create_directory(path);
  sync_directory(path / "..");
}

}  // namespace detail

/// Returns nothing if there is no such file. Refuses one over 4 MiB, and never waits on a pipe.
inline std::optional<std::string> read_file(const std::filesystem::path& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (!file && (errno == ENOENT || errno == ENOTDIR)) return std::nullopt;
  if (!file) throw_errno("read", path);
  std::string content;
  std::array<char, 4096> buffer{};
  while (content.size() <= detail::largest_file) {
    const auto count = ::read(file.get(), buffer.data(), buffer.size());
    if (count == 0) return content;
    if (count < 0 && errno != EINTR) throw_errno("read", path);
    if (count > 0) content.append(buffer.data(), count);
  }
  errno = EFBIG;
  throw_errno("read", path);
}

/// Writes into a file that exists, as the kernel's parameters need. The error's code is the
/// kernel driver's answer, such as EBUSY.
inline void overwrite_file(const std::filesystem::path& path, std::string_view content) {
  const Descriptor file(
      ::open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  if (!file) throw_errno("write", path);
  detail::write_all(file, content, path);
}

/// Creates or replaces a file and its directory. A crash leaves the old or the new content, and
/// once this has returned, the new content survives a power cut.
inline void replace_file(const std::filesystem::path& path, std::string_view content) {
  const auto directory = std::filesystem::absolute(path).parent_path();
  detail::create_directories_durably(directory);
  // The temporary file has a unique name, because two agents overlap during an upgrade.
  auto draft = path.string() + ".XXXXXX";
  const Descriptor file(::mkostemp(draft.data(), O_CLOEXEC));
  if (!file) throw_errno("write", path);
  try {
    detail::write_all(file, content, path);
    if (::fsync(file.get()) != 0) throw_errno("write", path);
    std::filesystem::rename(draft, path);
  } catch (const std::system_error&) {
    ::unlink(draft.c_str());
    throw;
  }
  detail::sync_directory(directory);
}

/// Removes a file if it exists, so that it does not come back after a power cut.
inline void remove_file(const std::filesystem::path& path) {
  if (std::filesystem::remove(path))
    detail::sync_directory(std::filesystem::absolute(path).parent_path());
}

}  // namespace polydra::common
