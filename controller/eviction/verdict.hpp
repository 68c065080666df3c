// Whether a pod has to go, and when.
#pragma once

#include "controller/eviction/extended_pod.hpp"
#include "controller/eviction/taints.hpp"

namespace polydra::controller::eviction {

/// The taint that evicts a pod first.
struct Verdict {
  std::time_t due = 0;
  AllocatedDevice device;
  SourcedTaint source;

  [[nodiscard]] bool is_due() const { return due <= wall_time(); }
  /// A clause that names the device, the taint and its rule.
  [[nodiscard]] std::string cause() const;
};

/// A pod that a taint evicts, according to the caches.
struct EvictionCandidate {
  std::shared_ptr<const ExtendedPod> pod;
  Verdict verdict;
  /// Narrows the list of slices, which most releases cannot select by pool.
  std::optional<std::string> pool_node;
};

/// Returns when a NoExecute taint evicts, or nothing if it never does.
std::optional<std::time_t> eviction_time(const DeviceTaint& taint,
                                         const std::vector<DeviceToleration>& tolerations);

/// Returns nothing if no taint evicts, or unless the pod controls the claim and has it reserved.
std::optional<Verdict> verdict_on(const ExtendedPod& pod, const AllocatedClaim& claim,
                                  Taints& taints);

}  // namespace polydra::controller::eviction
