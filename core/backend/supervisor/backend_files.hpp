#pragma once

#include "core/model/settings/backend_dirs.hpp"

namespace polydra::core {

/// Throws if another user could have chosen the code that loading the backend runs: the file, or
/// the libraries that its run path leads to. polydra/trust.hpp says who counts as another user.
void require_trustworthy(const fs::path& file);

}  // namespace polydra::core
