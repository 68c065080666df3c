// Whether a pod has to go, and when.
#pragma once

#include <set>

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

/// The verdicts on all pods. A change is judged only for the pods that it can affect, since a large
/// cluster's slices change all the time, and CEL is slow.
class VerdictIndex {
 public:
  struct Changes {
    std::vector<Change<ExtendedPod>> pods{};
    std::vector<Change<AllocatedClaim>> claims{};
    std::vector<Change<DeviceSlice>> slices{};
    std::vector<Change<TaintRule>> rules{};
    std::vector<Change<ClassSelectors>> classes{};
  };

  /// Returns how many pods it has judged anew.
  std::size_t apply(const Changes& changes);

  /// The pods that a taint evicts, now or later, by their keys.
  [[nodiscard]] const std::map<std::string, EvictionCandidate>& candidates() const {
    return candidates_;
  }
  /// The pods that carry our mark.
  [[nodiscard]] const Objects<ExtendedPod>& marked() const { return marked_; }
  /// The first problem of each rule that has one, by the rule's name.
  [[nodiscard]] TextMap problems() const;

 private:
  using Keys = std::set<std::string>;
  using Links = std::set<std::pair<std::string, std::string>>;

  void note_pod(const Change<ExtendedPod>& change, Keys& stale_pods);
  void note_claim(const Change<AllocatedClaim>& change);
  Keys note_rules(const Changes& changes);
  void evaluate(const std::string& pod_key);

  Objects<ExtendedPod> pods_;
  Objects<AllocatedClaim> claims_;
  Objects<TaintRule> rules_;
  Objects<ClassSelectors> classes_;
  Taints taints_;
  /// From a pool's name, whatever its driver, to the keys of claims.
  Links claims_by_pool_;
  Links pods_by_claim_;

  std::map<std::string, EvictionCandidate> candidates_;
  Objects<ExtendedPod> marked_;
  /// By the rule's name, and then by the pod's key.
  std::map<std::string, TextMap> failures_;
};

}  // namespace polydra::controller::eviction
