#pragma once

#include "core/base/files.hpp"

namespace polydra::core {

struct Export {
  std::string name;
  /// As the C++ compiler makes the templates and inline functions of headers.
  bool weak = false;
};

/// What a shared library of this machine's kind defines for others. Nothing if it has no readable
/// section table, which a loader does not need.
std::optional<std::vector<Export>> exports_of(const fs::path& library);

}  // namespace polydra::core
