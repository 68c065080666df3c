// Reading sysfs and /dev, where anything may be absent or vanish meanwhile. Nothing here throws
// for that: what cannot be read is not known.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace polydra::common {

/// The file's content without surrounding whitespace.
std::optional<std::string> read_attribute(const std::filesystem::path& path);

/// Reads a decimal number, or a hexadecimal one after "0x".
std::optional<std::int64_t> read_number(const std::filesystem::path& path);

/// The last part of a symbolic link's target; empty if `path` is not a link.
std::string link_name(const std::filesystem::path& path);

bool is_dir(const std::filesystem::path& path);

/// Anything but a directory counts as a device node.
bool is_node(const std::filesystem::path& path);

/// The inode number of each entry of a directory, by name.
std::map<std::string, std::uint64_t> entry_inodes(const std::filesystem::path& directory);

/// The names in a directory, sorted.
std::vector<std::string> entry_names(const std::filesystem::path& directory);

/// The nodes "<prefix>N" in a directory, by N.
std::map<int, std::string> numbered_nodes(const std::filesystem::path& directory,
                                          std::string_view prefix);

}  // namespace polydra::common
