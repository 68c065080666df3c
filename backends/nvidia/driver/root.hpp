// The driver root: the directory of the machine under which NVIDIA's driver is installed.
#pragma once

#include <filesystem>
#include <optional>
#include <polydra/host.hpp>
#include <vector>

namespace polydra::nvidia {

using Path = std::filesystem::path;

/// Paths that it takes and gives are absolute, with the root as their "/".
class DriverRoot {
 public:
  DriverRoot() = default;
  /// `path` is as the machine sees it.
  DriverRoot(const Host& host, const Path& path);

  /// Follows symbolic links, absolute ones too, within the root. Nothing if there is no such file.
  [[nodiscard]] std::optional<Path> resolve(const Path& path) const;
  /// The names in a directory that match a shell pattern.
  [[nodiscard]] std::vector<std::string> matches(const Path& directory,
                                                 const std::string& pattern) const;
  /// Where this process, and where the machine itself, finds a resolved path.
  [[nodiscard]] Path local(const Path& path) const { return local_ / path.relative_path(); }
  [[nodiscard]] Path on_machine(const Path& path) const { return path_ / path.relative_path(); }

  [[nodiscard]] const Path& path() const { return path_; }
  /// The usual directories for libraries that exist, each once.
  [[nodiscard]] std::vector<Path> library_directories() const;
  [[nodiscard]] std::optional<Path> find_program(const std::string& name) const;

  bool operator==(const DriverRoot&) const = default;

 private:
  Path path_;
  Path local_;
};

/// An installed driver, known by its NVML.
struct Driver {
  DriverRoot root;
  /// The real file of libnvidia-ml.so.1.
  Path nvml;
  /// Differs once that file has been replaced.
  std::string stamp;
  bool operator==(const Driver&) const = default;
};

/// The roots to search: the setting's, or else the usual ones.
std::vector<Path> candidate_roots(const Path& setting);

/// Of several drivers, this finds the one whose kernel module is loaded.
std::optional<Driver> find_driver(const Host& host, const Path& setting);

}  // namespace polydra::nvidia
