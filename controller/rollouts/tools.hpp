// Keeps programs such as a vendor's command line tool at a version. They use no device, so their
// nodes are neither cordoned nor drained.
#pragma once

#include "controller/rollouts/rollout.hpp"

namespace polydra::controller {

/// On a Node: a JSON object with an entry for each tool. It has the tool's `version`, and while
/// that is not known to be installed, also the `job` and the config's `generation` that started it.
inline constexpr const char* tools_annotation = "polydra.dev/installed-tools";

/// Takes the tool one step further on each of the rollout's nodes. Returns its entry in the
/// config's status.rollout.tools.
Json install_tool(Rollout& rollout, const std::string& name, const Installer& tool);

}  // namespace polydra::controller
