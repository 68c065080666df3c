#pragma once

#include "core/config/backend_folders.hpp"

namespace polydra::core {

/// Throws unless only the file's owner and root could have chosen what is in it.
void require_trustworthy(const fs::path& file);

}  // namespace polydra::core
