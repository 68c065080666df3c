#include "core/model/settings/path_problems.hpp"

#include <algorithm>

namespace polydra::core {

std::vector<std::string> path_problems(const Config& config) {
  std::vector<std::string> problems;
  std::error_code absent;
  const auto is_dir = [&](const fs::path& path) { return fs::is_directory(path, absent); };
  if (!is_dir(config.host_root))
    problems.push_back(fmt::format("host_root {} is not a directory", config.host_root.native()));
  const auto& backends = config.backend_dir;
  if (std::none_of(backends.directories.begin(), backends.directories.end(), is_dir)) {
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
