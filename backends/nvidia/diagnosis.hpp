#pragma once

#include "nvidia/edits.hpp"

namespace polydra::nvidia {

/// The findings for `polydra doctor`.
void diagnose(const Scan& scan, const ContainerFiles& files, const Host& host, FindingSink out);

}  // namespace polydra::nvidia
