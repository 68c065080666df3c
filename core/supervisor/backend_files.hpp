#pragma once

#include "core/util/files.hpp"

namespace polydra::core {

/// The NAME of each NAME.so in the folder, sorted.
std::vector<std::string> installed_backends(const fs::path& directory);

fs::path backend_file(const fs::path& directory, const std::string& name);

/// Throws unless only the file's owner and root could have chosen what is in it.
void require_trustworthy(const fs::path& file);

}  // namespace polydra::core
