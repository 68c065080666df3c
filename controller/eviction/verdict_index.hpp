#pragma once

#include <set>

#include "controller/eviction/verdict.hpp"

namespace polydra::controller::eviction {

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
