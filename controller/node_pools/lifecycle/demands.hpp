// The pods that are to have pools.
#pragma once

#include "controller/node_pools/design/design.hpp"
#include "controller/node_pools/lifecycle/hold.hpp"
#include "controller/node_pools/lifecycle/reporter.hpp"
#include "controller/runtime/reconciler.hpp"

namespace polydra::controller::pools {

struct Demand {
  std::shared_ptr<const WaitingPod> pod;
  std::shared_ptr<const Design> design;
};

/// Numbers of pods, by why they have no pool yet.
using Waits = std::map<std::string, double>;

class Demands {
 public:
  Demands(const Context& context, Reconciler& reconciler, Reporter& reporter,
          NodePoolSettings settings);

  /// One for each Job, the oldest first. Pods that are refused are told so.
  std::vector<Demand> gather(const std::string& zone, Waits& waits);

  /// Whether the API server itself, as opposed to a cache, says that the pod still waits.
  bool still_stands(const Demand& demand);

 private:
  /// Kept, since designing may take requests to the API server.
  struct Verdict {
    std::shared_ptr<const WaitingPod> pod{};
    Workload workload{};
    std::shared_ptr<const Design> design{};
    std::string refusal{};
    Hold kept{250ms, 1min};
  };

  [[nodiscard]] std::optional<Workload> live_workload(const WaitingPod& pod) const;
  void judge(Verdict& verdict);

  const Context& context_;
  Reconciler& reconciler_;
  Reporter& reporter_;
  NodePoolSettings settings_;
  const Cache<WaitingPod>& pods_;
  const Cache<JobState>& jobs_;
  const Cache<JobSetState>& job_sets_;
  /// By the pod's UID.
  std::map<std::string, Verdict> verdicts_;
};

}  // namespace polydra::controller::pools
