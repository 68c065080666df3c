// Which pods get pools, and when pools are replaced or deleted. Nothing here makes a request or
// reads the clock.
#pragma once

#include "controller/node_pools/cloud/provider.hpp"
#include "controller/node_pools/design/design.hpp"

namespace polydra::controller::pools {

/// Finds Jobs and JobSets, in a cache or at the API server. Each gives null if there is none.
struct OwnerLookup {
  std::function<std::shared_ptr<const JobState>(const ObjectName&)> job;
  std::function<std::shared_ptr<const JobSetState>(const ObjectName&)> job_set;
};

/// Nothing unless the pod's Job, and its JobSet if it has one, are still running.
std::optional<Workload> live_workload(const WaitingPod& pod, const OwnerLookup& owners);

/// What a waiting pod calls for, before limits and back-offs are considered.
enum class Action {
  /// The pool of that name is not this job's, and so is left alone.
  refuse,
  await_operation,
  await_nodes,
  replace_broken,
  /// The pod now asks for other nodes.
  replace_outdated,
  create,
};

/// `pool` is the one that has the design's name, or null.
Action action_for(const CloudPool* pool, const Design& design, bool has_operation,
                  bool creation_failed);

/// Whether a pod on a pool's node keeps the pool from being deleted: it has TPUs or claims, and
/// belongs neither to a DaemonSet nor to the given Job.
bool occupies_pool(const Json& object, const std::string& extended_resource,
                   const std::string& own_job_uid);

/// Finds the pools whose jobs have ended, and times their deletion delay. It is kept in memory, so
/// a restart begins the delay anew, which only errs on the side of keeping a pool.
class PoolGc {
 public:
  struct Due {
    /// Those that are ours to delete, and whose delay has passed.
    std::vector<std::string> pools{};
    /// When the next delay ends.
    TimePoint next = never;
  };

  explicit PoolGc(const NodePoolSettings& settings) : settings_(settings) {}

  Due due(const std::map<std::string, CloudPool>& pools, const OwnerLookup& cached, TimePoint now);

  /// Why a pool that is due may be deleted, by a fresh look-up. If that finds its job running, or
  /// throws, the delay begins anew.
  std::optional<std::string> confirm(const std::string& pool, const OwnerLookup& fresh,
                                     TimePoint now);

 private:
  struct Candidate {
    PoolOwner owner;
    /// The UID of the job that ended. Empty if it was gone when first looked for.
    std::string uid;
    TimePoint since;
  };

  const NodePoolSettings& settings_;
  std::map<std::string, Candidate> candidates_;
};

}  // namespace polydra::controller::pools
