// Known bugs of kube-scheduler that involve shared counters or shares, by release. The scheduler
// does not publish its version, so the API server's is used.
#pragma once

#include <vector>

#include "core/kube/discovery.hpp"

namespace polydra::core {

struct SchedulerBug {
  std::string effect;
  std::string remedy;
};

/// Returns the bug if a claim for all devices would crash this scheduler on a device that consumes
/// counters. No counters may be published then. An unknown version is assumed to have the bug.
std::optional<SchedulerBug> counter_panic(const std::optional<KubernetesVersion>& version);

/// Returns the bugs that apply when this many of one node's drivers publish counters.
std::vector<SchedulerBug> counter_bugs(const KubernetesVersion& version, std::size_t drivers);

/// Returns the bug, if any, that applies where devices are offered with consumable capacity.
std::optional<SchedulerBug> sharing_bug(const KubernetesVersion& version);

}  // namespace polydra::core
