#include "common/sysfs.hpp"

#include <dirent.h>

#include <memory>
#include <system_error>

#include "common/files.hpp"
#include "common/text.hpp"

namespace polydra::common {

namespace fs = std::filesystem;

std::optional<std::string> read_attribute(const fs::path& path) {
  try {
    const auto content = read_file(path);
    return content ? std::optional<std::string>(trim(*content)) : std::nullopt;
  } catch (const std::system_error&) {
    return std::nullopt;
  }
}

std::optional<std::int64_t> read_number(const fs::path& path) {
  const auto text = lower(read_attribute(path).value_or(""));
  return text.starts_with("0x") ? parse_integer(text.substr(2), 16) : parse_integer(text);
}

std::string link_name(const fs::path& path) {
  std::error_code not_a_link;
  return fs::read_symlink(path, not_a_link).filename();
}

bool is_dir(const fs::path& path) {
  std::error_code absent;
  return fs::is_directory(path, absent);
}

bool is_node(const fs::path& path) {
  std::error_code absent;
  const auto status = fs::status(path, absent);
  return fs::exists(status) && !fs::is_directory(status);
}

std::map<std::string, std::uint64_t> entry_inodes(const fs::path& directory) {
  std::map<std::string, std::uint64_t> entries;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(directory.c_str()), ::closedir);
  while (const auto* entry = listing ? ::readdir(listing.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") entries.emplace(name, entry->d_ino);
  }
  return entries;
}

std::vector<std::string> entry_names(const fs::path& directory) {
  std::vector<std::string> names;
  for (const auto& entry : entry_inodes(directory)) names.push_back(entry.first);
  return names;
}

std::map<int, std::string> numbered_nodes(const fs::path& directory, std::string_view prefix) {
  std::map<int, std::string> nodes;
  for (const auto& name : entry_names(directory)) {
    const auto number = number_after(prefix, name);
    if (number && is_node(directory / name)) nodes.emplace(*number, name);
  }
  return nodes;
}

}  // namespace polydra::common
