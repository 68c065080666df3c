#pragma once

#include <polydra/backend.h>

#include "core/base/files.hpp"

namespace polydra::core {

/// Loads a backend for the rest of this process's life, and returns a full-size copy of its table.
/// Throws, saying why, if the file is not a backend that this release can run.
dra_backend load_backend(const fs::path& file);

}  // namespace polydra::core
