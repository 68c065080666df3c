#pragma once

#include "core/cli/inspection/finding.hpp"
#include "core/model/settings/config.hpp"

namespace polydra::core {

/// What stops this node from working, each with its fix. Every check gives at least one finding,
/// and nothing is changed. Throws ConfigError.
Findings examine_node(Config config);

}  // namespace polydra::core
