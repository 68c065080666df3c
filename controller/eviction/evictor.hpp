#pragma once

#include "controller/eviction/verdict.hpp"
#include "controller/runtime/reconciler.hpp"

namespace polydra::controller::eviction {

/// Evicts the pods that have a device with a NoExecute taint as an extended resource, which
/// Kubernetes overlooks (its issue 141290).
class Evictor {
 public:
  /// An eviction mostly waits: the API server takes up to 100 ms to show that a list is current.
  static constexpr std::size_t most_at_once = 32;

  explicit Evictor(const Context& context);
  ~Evictor() { reconciler_.stop(); }

 private:
  struct Plan {
    /// The longest overdue first.
    std::vector<EvictionCandidate> due{};
    std::vector<EvictionCandidate> waiting{};
    /// They carry our mark, but are not due.
    std::vector<std::shared_ptr<const ExtendedPod>> to_unmark{};
    /// Their eviction was announced, but no taint evicts them any more.
    std::vector<std::shared_ptr<const ExtendedPod>> cancelled{};
  };

  struct Announcement {
    std::string pod_uid;
    std::time_t due = 0;
    bool operator==(const Announcement&) const = default;
  };

  void pass(const std::stop_token& stop);
  Plan make_plan() const;
  void evict(const EvictionCandidate& candidate);
  void unmark(const ExtendedPod& pod);
  void report_cancelled(const ExtendedPod& pod);
  void report_waiting(const std::vector<EvictionCandidate>& waiting, const std::stop_token& stop);
  void report_problems(const TextMap& problems);

  const Context& context_;
  Reconciler reconciler_;
  Mirror<ExtendedPod> pods_{reconciler_.follow<ExtendedPod>()};
  Mirror<AllocatedClaim> claims_{reconciler_.follow<AllocatedClaim>()};
  Mirror<DeviceSlice> slices_{reconciler_.follow<DeviceSlice>()};
  Mirror<TaintRule> rules_{reconciler_.follow<TaintRule>()};
  Mirror<ClassSelectors> classes_{reconciler_.follow<ClassSelectors>()};
  VerdictIndex verdicts_;
  // These only keep Events from being repeated. No eviction depends on them.
  std::map<std::string, Announcement> announced_;
  TextMap reported_problems_;
};

}  // namespace polydra::controller::eviction
