// The pods that are to have pools.
#pragma once

#include "controller/node_pools/lifecycle/decisions.hpp"
#include "controller/node_pools/lifecycle/operations.hpp"
#include "controller/runtime/reconciler.hpp"

namespace polydra::controller::pools {

struct PoolRequest {
  std::shared_ptr<const WaitingPod> pod;
  std::shared_ptr<const Design> design;
};

/// Numbers of pods, by why they have no pool yet.
using Waits = std::map<std::string, double>;

class PoolRequests {
 public:
  PoolRequests(const Context& context, Reconciler& reconciler, Reporter& reporter,
               const OwnerLookup& owners, NodePoolSettings settings)
      : context_(context),
        reconciler_(reconciler),
        reporter_(reporter),
        owners_(owners),
        settings_(std::move(settings)) {}

  /// One for each Job, the oldest first. Pods that are refused are told so.
  std::vector<PoolRequest> gather(const std::string& zone, Waits& waits);

  /// Whether the API server itself, as opposed to a cache, says that the pod still waits.
  bool is_still_pending(const PoolRequest& request);

 private:
  /// It is cached, since designing may take requests to the API server.
  struct CachedDesign {
    std::shared_ptr<const WaitingPod> pod{};
    Workload workload{};
    std::shared_ptr<const Design> design{};
    std::string refusal{};
    RetryBackoff retry{250ms, 1min};
  };

  void redesign(CachedDesign& entry);

  const Context& context_;
  Reconciler& reconciler_;
  Reporter& reporter_;
  const OwnerLookup& owners_;
  NodePoolSettings settings_;
  const Cache<WaitingPod>& pods_ = reconciler_.follow<WaitingPod>();
  /// By the pod's UID.
  std::map<std::string, CachedDesign> designs_;
};

}  // namespace polydra::controller::pools
