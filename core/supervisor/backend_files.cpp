#include "core/supervisor/backend_files.hpp"

#include <algorithm>

#include "core/util/error.hpp"
#include "core/util/text.hpp"

namespace polydra::core {
namespace {

bool has(fs::perms permissions, fs::perms wanted) {
  return (permissions & wanted) != fs::perms::none;
}

}  // namespace

void require_trustworthy(const fs::path& file) {
  const std::string name = file.stem();
  if (!std::all_of(name.begin(), name.end(),
                   [](char c) { return is_alphanumeric(c) || c == '-' || c == '_'; })) {
    throw Error("a backend's name may have only letters, digits, - and _; rename the file");
  }
  std::error_code error;
  const auto target = fs::canonical(file, error);
  if (error) throw SystemError("open", "it", error.value());
  const auto status = fs::status(target);
  if (!fs::is_regular_file(status)) throw Error("it is not a regular file");
  if (has(status.permissions(), fs::perms::group_write | fs::perms::others_write)) {
    throw Error("others than its owner can write it; run chmod go-w {}", target.native());
  }
  for (const auto& folder : {file.parent_path(), target.parent_path()}) {
    const auto permissions = fs::status(folder).permissions();
    if (has(permissions, fs::perms::others_write) && !has(permissions, fs::perms::sticky_bit)) {
      throw Error("anyone can replace it; run chmod o-w {}", folder.native());
    }
  }
}

}  // namespace polydra::core
