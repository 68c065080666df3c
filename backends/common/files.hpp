// Reading and writing small files whole. Failures are thrown as std::system_error, naming the file.
#pragma once

#include <unistd.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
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

/// Returns nothing if there is no such file. Refuses one over 4 MiB, and never waits on a pipe.
std::optional<std::string> read_file(const std::filesystem::path& path);

/// Writes into a file that exists, as the kernel's parameters need.
void overwrite_file(const std::filesystem::path& path, std::string_view content);

/// Creates or replaces a file and its directory. A crash leaves the old or the new content, and
/// once this has returned, the new content survives a power cut.
void replace_file(const std::filesystem::path& path, std::string_view content);

/// Removes a file if it exists, so that it does not come back after a power cut.
void remove_file(const std::filesystem::path& path);

/// Throws errno as "cannot <action> <path>: <cause>".
[[noreturn]] void throw_errno(const char* action, const std::filesystem::path& path);

}  // namespace polydra::common
