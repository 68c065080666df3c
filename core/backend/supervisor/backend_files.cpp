#include "core/backend/supervisor/backend_files.hpp"

#include <algorithm>
#include <polydra/trust.hpp>
#include <set>

#include "core/backend/supervisor/linkage.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace polydra::core {
namespace {

// The dynamic linker searches the run path before the system's directories, even for libc.
void require_trusted_dependencies(const fs::path& library, std::vector<fs::path> directories,
                                  std::set<fs::path>& seen) {
  const auto linkage = linkage_of(library);
  for (const auto& directory : linkage.run_path) {
    try {
      require_trusted_directory(directory);
    } catch (const Untrusted& refusal) {
      throw Error("{} looks for its libraries in {}, and {}", library.filename().native(),
                  directory.native(), refusal.what());
    }
    directories.push_back(directory);
  }
  for (const auto& name : linkage.needed) {
    const bool is_path = name.has_parent_path();
    for (const auto& directory : is_path ? std::vector{fs::current_path()} : directories) {
      const auto candidate = directory / name;
      if (is_path) require_trusted_directory(candidate.parent_path());
      if (!fs::exists(fs::symlink_status(candidate))) continue;
      require_trusted_file(candidate);
      if (seen.insert(fs::canonical(candidate.parent_path()) / name.filename()).second)
        require_trusted_dependencies(candidate, directories, seen);
    }
  }
}

}  // namespace

void require_trustworthy(const fs::path& file) {
  const std::string name = file.stem();
  if (!std::all_of(name.begin(), name.end(),
                   [](char c) { return is_alphanumeric(c) || c == '-' || c == '_'; })) {
    throw Error("a backend's name may have only letters, digits, - and _; rename the file");
  }
  try {
    require_trusted_file(file);
    if (!fs::is_regular_file(file)) throw Error("it is not a regular file");
    std::set<fs::path> seen;
    require_trusted_dependencies(fs::absolute(file), {}, seen);
  } catch (const std::runtime_error& refusal) {
    throw Error("{}", refusal.what());
  }
}

}  // namespace polydra::core
