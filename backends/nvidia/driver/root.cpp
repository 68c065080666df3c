#include "nvidia/driver/root.hpp"

#include <fmt/core.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include <algorithm>
#include <deque>
#include <polydra/common/sysfs.hpp>

#include "nvidia/linker/ld_cache.hpp"

namespace polydra::nvidia {
namespace {

#if defined(__aarch64__)
constexpr const char* triplet = "aarch64-linux-gnu";
#else
constexpr const char* triplet = "x86_64-linux-gnu";
#endif
constexpr const char* nvml_name = "libnvidia-ml.so.1";

// The kernel would take an absolute link out of `top`, to a file of the agent's own container.
std::optional<Path> resolve_under(const Path& top, const Path& path) {
  constexpr int most_links = 40;
  std::deque<Path> rest(path.begin(), path.end());
  Path reached = "/";
  for (int links = 0; !rest.empty();) {
    const auto name = std::move(rest.front());
    rest.pop_front();
    if (name.empty() || name == ".") continue;
    const auto next = name == ".." ? reached.parent_path() : reached / name;
    std::error_code absent;
    const auto local = top / next.relative_path();
    const auto status = std::filesystem::symlink_status(local, absent);
    if (absent) return std::nullopt;
    if (!std::filesystem::is_symlink(status)) {
      reached = next;
      continue;
    }
    const auto target = std::filesystem::read_symlink(local, absent);
    if (absent || ++links > most_links) return std::nullopt;
    rest.insert(rest.begin(), target.begin(), target.end());
  }
  return reached;
}

std::optional<Path> find_nvml(const DriverRoot& root, bool is_module_loaded) {
  for (const auto& directory : root.library_directories()) {
    if (auto file = root.resolve(directory / nvml_name)) return file;
  }
  const auto cache = is_module_loaded ? root.resolve("/etc/ld.so.cache") : std::nullopt;
  if (!cache) return std::nullopt;
  for (const auto& path :
       cached_paths(common::read_attribute(root.local(*cache)).value_or(""), nvml_name)) {
    if (auto file = root.resolve(path)) return file;
  }
  return std::nullopt;
}

std::string stamp_of(const Path& file) {
  struct stat status {};
  ::stat(file.c_str(), &status);
  return fmt::format("{} {} {} {}.{}", status.st_dev, status.st_ino, status.st_size,
                     status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

}  // namespace

DriverRoot::DriverRoot(const Host& host, const Path& path)
    : path_(resolve_under(host.machine_path("/"), path).value_or(path)),
      local_(host.machine_path(path_)) {}

std::optional<Path> DriverRoot::resolve(const Path& path) const {
  return resolve_under(local_, path);
}

std::vector<std::string> DriverRoot::matches(const Path& directory,
                                             const std::string& pattern) const {
  const auto real = resolve(directory);
  auto names = real ? common::entry_names(local(*real)) : std::vector<std::string>();
  std::erase_if(names,
                [&](const auto& name) { return ::fnmatch(pattern.c_str(), name.c_str(), 0) != 0; });
  return names;
}

std::vector<Path> DriverRoot::library_directories() const {
  std::vector<Path> directories;
  for (const Path top : {"/usr", "/"}) {
    // Where lib64 exists, lib has the 32-bit libraries, so it comes last.
    for (const auto& directory : {top / "lib64", top / "lib" / triplet,
                                  top / "lib" / triplet / "nvidia/current", top / "lib"}) {
      const auto real = resolve(directory);
      if (real && std::ranges::count(directories, *real) == 0) directories.push_back(*real);
    }
  }
  return directories;
}

std::optional<Path> DriverRoot::find_program(const std::string& name) const {
  for (const Path directory :
       {"/usr/bin", "/usr/sbin", "/bin", "/sbin", "/opt/bin", "/usr/local/bin"}) {
    if (resolve(directory / name)) return directory / name;
  }
  return std::nullopt;
}

std::vector<Path> candidate_roots(const Path& setting) {
  if (!setting.empty()) return {setting};
  return {"/run/nvidia/driver", "/home/kubernetes/bin/nvidia", "/"};
}

std::optional<Driver> find_driver(const Host& host, const Path& setting) {
  const auto module = common::read_attribute(host.machine_path("/proc/driver/nvidia/version"));
  std::optional<Driver> first;
  for (const auto& path : candidate_roots(setting)) {
    const DriverRoot root(host, path);
    const auto nvml = find_nvml(root, module.has_value());
    if (!nvml) continue;
    Driver driver{root, *nvml, stamp_of(root.local(*nvml))};
    const auto name = nvml->filename().string();
    const auto version = name.substr(std::min(name.find(".so.") + 4, name.size()));
    if (module && module->find(" " + version + " ") != std::string::npos) return driver;
    if (!first) first = std::move(driver);
  }
  return first;
}

}  // namespace polydra::nvidia
