// The pools whose jobs have ended.
#pragma once

#include "controller/node_pools/cloud/provider.hpp"
#include "controller/node_pools/design/identity.hpp"
#include "controller/runtime/reconciler.hpp"

namespace polydra::controller::pools {

/// Times the deletion delay. It is kept in memory, so a restart begins it anew, which only errs on
/// the side of keeping a pool.
class Endings {
 public:
  Endings(const Context& context, Reconciler& reconciler, const NodePoolSettings& settings);

  /// The names of those that are ours to delete, and whose delay has passed.
  std::vector<std::string> due(const std::map<std::string, CloudPool>& pools);

  /// Why the pool is to go, as the API server itself says now. If it says otherwise, or cannot say,
  /// which is thrown, the delay begins anew.
  std::optional<std::string> confirm(const std::string& pool);

 private:
  struct Ending {
    PoolOwner owner;
    /// Of the job that ended. Empty if it was gone when first looked for.
    std::string uid{};
    TimePoint since = Clock::now();
  };

  [[nodiscard]] std::shared_ptr<const Life> cached_life(const PoolOwner& owner) const;
  std::optional<Life> fresh_life(const PoolOwner& owner);

  const Context& context_;
  Reconciler& reconciler_;
  const NodePoolSettings& settings_;
  const Cache<JobState>& jobs_;
  const Cache<JobSetState>& job_sets_;
  /// By pool.
  std::map<std::string, Ending> endings_;
};

}  // namespace polydra::controller::pools
