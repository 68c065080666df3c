#pragma once

#include "controller/eviction/verdict_index.hpp"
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
  struct Agenda {
    /// The longest overdue first.
    std::vector<Suspicion> due{};
    std::vector<Suspicion> waiting{};
    /// They carry our mark, but are not due.
    std::vector<std::shared_ptr<const ExtendedPod>> to_unmark{};
    /// They were told of an eviction, and no taint threatens them any more.
    std::vector<std::shared_ptr<const ExtendedPod>> spared{};
  };

  struct Announcement {
    std::string pod_uid;
    std::time_t due = 0;
    bool operator==(const Announcement&) const = default;
  };

  void pass(const std::stop_token& stop);
  Agenda make_agenda() const;
  void evict(const Suspicion& suspicion);
  void unmark(const ExtendedPod& pod);
  void tell_cancelled(const ExtendedPod& pod);
  void tell_waiting(const std::vector<Suspicion>& waiting, const std::stop_token& stop);
  void tell_problems(const TextMap& problems);

  const Context& context_;
  Reconciler reconciler_;
  Mirror<ExtendedPod> pods_{reconciler_.follow<ExtendedPod>()};
  Mirror<AllocatedClaim> claims_{reconciler_.follow<AllocatedClaim>()};
  Mirror<DeviceSlice> slices_{reconciler_.follow<DeviceSlice>()};
  Mirror<TaintRule> rules_{reconciler_.follow<TaintRule>()};
  Mirror<ClassSelectors> classes_{reconciler_.follow<ClassSelectors>()};
  VerdictIndex verdicts_;
  // What Events have said. Only to avoid repeats: no eviction depends on these.
  std::map<std::string, Announcement> announced_;
  TextMap told_problems_;
};

}  // namespace polydra::controller::eviction
