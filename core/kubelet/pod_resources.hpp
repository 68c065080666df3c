#pragma once

#include "core/model/assignment.hpp"
#include "core/util/clock.hpp"
#include "core/util/files.hpp"

namespace polydra::core {

/// Which container has which device, of every driver and plugin. Throws if the kubelet does not
/// say.
PodListing list_pods(const fs::path& kubelet_dir, TimePoint deadline);

}  // namespace polydra::core
