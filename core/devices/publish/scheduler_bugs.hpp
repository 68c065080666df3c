// The bugs that shared counters bring out in kube-scheduler, by release. The scheduler does not
// tell its version, so it is taken to be the API server's.
#pragma once

#include <vector>

#include "core/kube/kubernetes_version.hpp"

namespace polydra::core {

struct SchedulerBug {
  std::string effect;
  std::string remedy;
};

/// Set if a claim for all devices would crash the scheduler at a device that consumes counters, so
/// that none may be published. A release that is not known may be such a one.
std::optional<SchedulerBug> counter_panic(const std::optional<KubernetesVersion>& version);

/// Those that remain where counters are published, by so many of one node's drivers.
std::vector<SchedulerBug> counter_bugs(const KubernetesVersion& version, std::size_t drivers);

}  // namespace polydra::core
