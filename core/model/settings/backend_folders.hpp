#pragma once

#include "core/base/files.hpp"

namespace polydra::core {

/// Where backends are looked for. The first folder that has NAME.so gives the backend NAME.
struct BackendFolders {
  std::vector<fs::path> folders{};

  /// As the setting is written.
  [[nodiscard]] std::string native() const;
};

/// The NAME of each NAME.so, sorted.
std::vector<std::string> installed_backends(const BackendFolders& places);

/// In the first folder, if none has it.
fs::path backend_file(const BackendFolders& places, const std::string& name);

}  // namespace polydra::core
