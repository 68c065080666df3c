// Whether a running agent should take up another configuration.
#pragma once

#include "core/model/settings/config.hpp"

namespace polydra::core {

/// Whether the two differ in more than logging, which can change without any interruption.
bool needs_restart(const Config& running, const Config& next);

/// Throws at whatever would keep the agent, or a backend that starts today, from starting with it.
/// Touches nothing.
void require_usable(const Config& running, const Config& next);

/// Runtimes read several directories, so a standalone spec in a former cdi_dir would go on
/// resolving.
void remove_stranded_specs(const Config& ended, const Config& running);

}  // namespace polydra::core
