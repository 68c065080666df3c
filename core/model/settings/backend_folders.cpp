#include "core/model/settings/backend_folders.hpp"

#include <set>

#include "core/base/text.hpp"

namespace polydra::core {

std::string BackendFolders::native() const { return join({folders.begin(), folders.end()}, ":"); }

std::vector<std::string> installed_backends(const BackendFolders& places) {
  std::set<std::string> names;
  for (const auto& folder : places.folders) {
    for (const auto& entry : list_directory(folder)) {
      const auto name = between(entry, "", ".so");
      if (name && !entry.starts_with('.')) names.insert(*name);
    }
  }
  return {names.begin(), names.end()};
}

fs::path backend_file(const BackendFolders& places, const std::string& name) {
  for (const auto& folder : places.folders) {
    std::error_code absent;
    if (fs::exists(fs::symlink_status(folder / (name + ".so"), absent)))
      return folder / (name + ".so");
  }
  return places.folders.at(0) / (name + ".so");
}

}  // namespace polydra::core
