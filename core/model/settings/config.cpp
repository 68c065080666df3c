#include "core/model/settings/config.hpp"

#include <algorithm>
#include <set>

#include "core/base/text.hpp"

namespace polydra::core {

std::string BackendDirs::native() const {
  return join({directories.begin(), directories.end()}, ":");
}

std::vector<std::string> installed_backends(const BackendDirs& places) {
  std::set<std::string> names;
  for (const auto& directory : places.directories) {
    for (const auto& entry : list_directory(directory)) {
      const auto name = between(entry, "", ".so");
      if (name && !entry.starts_with('.')) names.insert(*name);
    }
  }
  return {names.begin(), names.end()};
}

fs::path backend_file(const BackendDirs& places, const std::string& name) {
  for (const auto& directory : places.directories) {
    std::error_code absent;
    if (fs::exists(fs::symlink_status(directory / (name + ".so"), absent)))
      return directory / (name + ".so");
  }
  return places.directories.at(0) / (name + ".so");
}

std::vector<std::string> path_problems(const Config& config) {
  std::vector<std::string> problems;
  std::error_code absent;
  const auto is_dir = [&](const fs::path& path) { return fs::is_directory(path, absent); };
  if (!is_dir(config.host_root))
    problems.push_back(fmt::format("host_root {} is not a directory", config.host_root.native()));
  const auto& backends = config.backend_dir;
  if (std::ranges::none_of(backends.directories, is_dir)) {
    problems.push_back(fmt::format("backend_dir {} is not a directory", backends.native()));
  }
  for (const auto& [key, path] :
       {std::pair("state_dir", config.state_dir), {"cdi_dir", config.cdi_dir}}) {
    auto existing = path;
    while (!fs::exists(existing, absent) && existing.has_relative_path())
      existing = existing.parent_path();
    if (is_dir(existing)) continue;
    problems.push_back(fmt::format("{} {} cannot be made, since {} is not a directory", key,
                                   path.native(), existing.native()));
  }
  return problems;
}

}  // namespace polydra::core
