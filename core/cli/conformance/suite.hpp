#pragma once

#include "core/cli/inspection/finding.hpp"
#include "core/model/settings/config.hpp"

namespace polydra::core {

/// Holds a library to sdk/include/polydra/backend.h, read-only and through the real host process.
/// Gives one finding for each check, always in the same order. Throws ConfigError.
Findings check_conformance(const Config& config, const fs::path& file);

}  // namespace polydra::core
