#include "core/model/settings/backend_dirs.hpp"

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

}  // namespace polydra::core
