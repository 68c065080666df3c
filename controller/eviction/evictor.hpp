#pragma once

#include "controller/eviction/confirmation.hpp"
#include "controller/runtime/reconciler.hpp"

namespace polydra::controller::eviction {

/// Evicts the pods that have a device with a NoExecute taint as an extended resource, which
/// Kubernetes overlooks (its issue 141290).
class Evictor {
 public:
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

  void pass(const std::stop_token& stop);
  Agenda agenda_from(Taints& taints) const;
  void evict(const Suspicion& suspicion);
  void unmark(const ExtendedPod& pod);
  void tell_cancelled(const ExtendedPod& pod);
  void tell_waiting(const std::vector<Suspicion>& waiting, const std::stop_token& stop);
  void tell_problems(const TextMap& problems, const Objects<TaintRule>& rules);

  const Context& context_;
  Reconciler reconciler_;
  const Cache<ExtendedPod>& pods_;
  const Cache<AllocatedClaim>& claims_;
  const Cache<DeviceSlice>& slices_;
  const Cache<TaintRule>& rules_;
  const Cache<ClassSelectors>& classes_;
  // What Events have said, by UID. Only to avoid repeats: no eviction depends on these.
  std::map<std::string, std::time_t> told_times_;
  TextMap told_problems_;
};

}  // namespace polydra::controller::eviction
