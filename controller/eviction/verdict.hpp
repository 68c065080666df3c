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

/// What the caches say against a pod.
struct Suspicion {
  std::shared_ptr<const ExtendedPod> pod;
  Verdict verdict;
  /// Narrows the list of slices, which most releases cannot select by pool.
  std::optional<std::string> pool_node;
};

/// When a NoExecute taint evicts. Nothing for never.
std::optional<std::time_t> eviction_time(const DeviceTaint& taint,
                                         const std::vector<DeviceToleration>& tolerations);

/// Nothing also unless the pod controls the claim and the claim is reserved for it.
std::optional<Verdict> verdict_on(const ExtendedPod& pod, const AllocatedClaim& claim,
                                  Taints& taints);

}  // namespace polydra::controller::eviction
