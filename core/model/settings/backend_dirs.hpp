#pragma once

#include "core/base/files.hpp"

namespace polydra::core {

/// Where backends are looked for. The first directory that has NAME.so gives the backend NAME.
struct BackendDirs {
  std::vector<fs::path> directories{};

  /// As the setting is written.
  [[nodiscard]] std::string native() const;
};

/// The NAME of each NAME.so, sorted.
std::vector<std::string> installed_backends(const BackendDirs& places);

/// In the first directory, if none has it.
fs::path backend_file(const BackendDirs& places, const std::string& name);

}  // namespace polydra::core
