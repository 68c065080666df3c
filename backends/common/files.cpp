#include "common/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>

namespace polydra::common {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t largest_file = std::size_t{4} << 20;

void write_all(const Descriptor& file, std::string_view content, const fs::path& path) {
  while (!content.empty()) {
    const auto written = ::write(file.get(), content.data(), content.size());
    if (written < 0 && errno != EINTR) throw_errno("write", path);
    if (written > 0) content.remove_prefix(written);
  }
}

void sync_directory(const fs::path& path) {
  const Descriptor directory(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory || ::fsync(directory.get()) != 0) throw_errno("sync", path);
}

// A synced file is still lost with a directory whose own entry was not synced.
void create_directories_durably(const fs::path& path) {
  if (path.empty() || fs::is_directory(path)) return;
  create_directories_durably(path.parent_path());
  fs::create_directory(path);
  sync_directory(path / "..");
}

}  // namespace

void throw_errno(const char* action, const fs::path& path) {
  const int cause = errno;
  throw std::system_error(cause, std::generic_category(),
                          fmt::format("cannot {} {}", action, path.string()));
}

std::optional<std::string> read_file(const fs::path& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (!file && (errno == ENOENT || errno == ENOTDIR)) return std::nullopt;
  if (!file) throw_errno("read", path);
  std::string content;
  std::array<char, 4096> buffer{};
  while (content.size() <= largest_file) {
    const auto count = ::read(file.get(), buffer.data(), buffer.size());
    if (count == 0) return content;
    if (count < 0 && errno != EINTR) throw_errno("read", path);
    if (count > 0) content.append(buffer.data(), count);
  }
  errno = EFBIG;
  throw_errno("read", path);
}

void overwrite_file(const fs::path& path, std::string_view content) {
  const Descriptor file(
      ::open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  if (!file) throw_errno("write", path);
  write_all(file, content, path);
}

void replace_file(const fs::path& path, std::string_view content) {
  const auto directory = fs::absolute(path).parent_path();
  create_directories_durably(directory);
  // The temporary file has a unique name, because two agents overlap during an upgrade.
  auto draft = path.string() + ".XXXXXX";
  const Descriptor file(::mkostemp(draft.data(), O_CLOEXEC));
  if (!file) throw_errno("write", path);
  try {
    write_all(file, content, path);
    if (::fsync(file.get()) != 0) throw_errno("write", path);
    fs::rename(draft, path);
  } catch (const std::system_error&) {
    ::unlink(draft.c_str());
    throw;
  }
  sync_directory(directory);
}

void remove_file(const fs::path& path) {
  if (fs::remove(path)) sync_directory(fs::absolute(path).parent_path());
}

}  // namespace polydra::common
