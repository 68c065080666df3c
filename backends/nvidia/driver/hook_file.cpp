#include "nvidia/driver/hook_file.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <polydra/common/files.hpp>

// These are in hook/embedded.S.
extern "C" const char polydra_nvidia_hook[];
extern "C" const std::uint64_t polydra_nvidia_hook_size;

namespace polydra::nvidia {
namespace {

bool forbids_programs(Path directory) {
  struct statvfs filesystem {};
  while (::statvfs(directory.c_str(), &filesystem) != 0 && directory.has_relative_path())
    directory = directory.parent_path();
  return (filesystem.f_flag & ST_NOEXEC) != 0;
}

}  // namespace

Path hook_path(const Host& host, const Path& setting) {
  // Container-Optimized OS mounts /var noexec, but not the kubelet's directory in it.
  const auto usual = forbids_programs(host.state_dir()) && !host.plugin_dir().empty()
                         ? host.plugin_dir()
                         : host.state_dir();
  return std::filesystem::absolute(setting.empty() ? usual : setting) / "polydra-cdi-hook";
}

void install_hook(const Path& path) {
  if (forbids_programs(path.parent_path())) {
    throw std::runtime_error(fmt::format("{} is mounted noexec", path.parent_path().string()));
  }
  const std::string_view program(polydra_nvidia_hook, polydra_nvidia_hook_size);
  if (common::read_file(path) == program && ::access(path.c_str(), X_OK) == 0) return;
  // A container that starts meanwhile finds the old program or the new one, and can run either.
  const auto draft = path.string() + fmt::format(".{}", ::getpid());
  common::replace_file(draft, program);
  if (::chmod(draft.c_str(), 0755) != 0) common::throw_errno("write", path);
  std::filesystem::rename(draft, path);
}

}  // namespace polydra::nvidia
