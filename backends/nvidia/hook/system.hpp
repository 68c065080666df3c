// The hook's errors and file access. The SDK's would link std::filesystem, and with it the locales.
#pragma once

#include <polydra/common/files.hpp>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace polydra::nvidia::hook {

using common::Descriptor;

/// Ends one step, and lets the container start. Any other exception stops the container.
struct Skipped : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Gives errno as "cannot <action> <path>: <cause>".
std::string errno_message(const char* action, const std::string& path);

/// A path that leads to exactly this open file.
std::string path_of(const Descriptor& file);

/// Reads up to `most` bytes.
std::string read_start(const Descriptor& file, std::size_t most, const std::string& path);

/// Reads a file of the runtime or the kernel, never one of the image.
std::string read_trusted(const std::string& path);

/// Returns false and sets errno if it fails.
bool write_whole(const Descriptor& file, std::string_view content);

/// Leaves out empty parts.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

}  // namespace polydra::nvidia::hook
