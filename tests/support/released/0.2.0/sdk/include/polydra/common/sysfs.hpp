// Reading sysfs and /dev, where anything may be absent or vanish meanwhile. Nothing here throws
// for that: what cannot be read is not known.
#pragma once

#include <dirent.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <polydra/common/files.hpp>
#include <polydra/common/text.hpp>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace polydra::common {

/// The file's content without surrounding whitespace.
inline std::optional<std::string> read_attribute(const std::filesystem::path& path) {
  try {
    const auto content = read_file(path);
    return content ? std::optional<std::string>(trim(*content)) : std::nullopt;
  } catch (const std::system_error&) {
    return std::nullopt;
  }
}

/// Reads a decimal number, or a hexadecimal one after "0x".
inline std::optional<std::int64_t> read_number(const std::filesystem::path& path) {
  const auto text = lower(read_attribute(path).value_or(""));
  return text.starts_with("0x") ? parse_integer(text.substr(2), 16) : parse_integer(text);
}

/// The last part of a symbolic link's target; empty if `path` is not a link.
inline std::string link_name(const std::filesystem::path& path) {
  std::error_code not_a_link;
  return std::filesystem::read_symlink(path, not_a_link).filename();
}

inline bool is_dir(const std::filesystem::path& path) {
  std::error_code absent;
  return std::filesystem::is_directory(path, absent);
}

/// Anything but a directory counts as a device node.
inline bool is_node(const std::filesystem::path& path) {
  std::error_code absent;
  const auto status = std::filesystem::status(path, absent);
  return std::filesystem::exists(status) && !std::filesystem::is_directory(status);
}

/// The inode number of each entry of a directory, by name.
inline std::map<std::string, std::uint64_t> entry_inodes(const std::filesystem::path& directory) {
  std::map<std::string, std::uint64_t> entries;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(directory.c_str()), ::closedir);
  while (const auto* entry = listing ? ::readdir(listing.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") entries.emplace(name, entry->d_ino);
  }
  return entries;
}

/// The names in a directory, sorted.
inline std::vector<std::string> entry_names(const std::filesystem::path& directory) {
  std::vector<std::string> names;
  for (const auto& entry : entry_inodes(directory)) names.push_back(entry.first);
  return names;
}

/// The nodes "<prefix>N" in a directory, by N.
inline std::map<int, std::string> numbered_nodes(const std::filesystem::path& directory,
                                                 std::string_view prefix) {
  std::map<int, std::string> nodes;
  for (const auto& name : entry_names(directory)) {
    const auto number = number_after(prefix, name);
    if (number && is_node(directory / name)) nodes.emplace(*number, name);
  }
  return nodes;
}

}  // namespace polydra::common
