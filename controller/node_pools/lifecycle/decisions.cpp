#include "controller/node_pools/lifecycle/decisions.hpp"

#include "controller/node_pools/design/keys.hpp"
#include "controller/runtime/api.hpp"

namespace polydra::controller::pools {
namespace {

// The hash leaves the topology out. The node count cannot tell, since the provisioner's is wrong
// for hosts of eight chips, and a pool may have been resized.
bool has_another_shape(const Placement& placed, const Design& design) {
  if (!placed.topology.empty()) return placed.topology != design.topology;
  const auto prefix = usual_policy("");
  const auto& wanted = design.machines.placement.policy;
  // The pod selects a policy of its own. GKE may give a policy's name as a path.
  if (!wanted.empty() && wanted != usual_policy(design.topology))
    return !("/" + placed.policy).ends_with("/" + wanted);
  if (const auto at = placed.policy.rfind(prefix); at != std::string::npos)
    return placed.policy.substr(at + prefix.size()) != design.topology;
  return placed.policy.empty() && design.machines.count > 1;
}

bool is_running(const OwnerStatus* job) { return job != nullptr && !job->ended && !job->deleting; }

std::shared_ptr<const OwnerStatus> find_owner_status(const PoolOwner& owner,
                                                     const OwnerLookup& owners) {
  if (owner.job_set.empty()) return owners.job({owner.namespace_name, owner.job});
  // A JobSet that is submitted again under the same name may have fewer Jobs, or others.
  const auto job_set = owners.job_set({owner.namespace_name, owner.job_set});
  return job_set && job_set->has_job(owner.job) ? job_set : nullptr;
}

}  // namespace

// The owner is found through references, and not through labels that any pod may carry. A pool for
// a job that has ended would be deleted and made over and over.
std::optional<Workload> live_workload(const WaitingPod& pod, const OwnerLookup& owners) {
  const auto& reference = *pod.meta.controller();
  const auto job = owners.job({pod.meta.namespace_name, reference.name});
  if (!is_running(job.get()) || job->uid != reference.uid) return std::nullopt;
  const PoolOwner owner{pod.meta.namespace_name, reference.name, job->job_set};
  if (!owner.job_set.empty() && !is_running(find_owner_status(owner, owners).get()))
    return std::nullopt;
  return Workload{owner, job->pods_at_once};
}

Action action_for(const CloudPool* pool, const Design& design, bool has_operation,
                  bool creation_failed) {
  using Status = CloudPool::Status;
  if (pool == nullptr) return has_operation ? Action::await_operation : Action::create;
  auto owner = owner_in(pool->labels);
  if (owner && owner->job.empty()) owner->job = design.owner.job;
  if (owner != design.owner) return Action::refuse;
  if (has_operation || pool->status == Status::stopping) return Action::await_operation;
  if (pool->status == Status::error) return Action::replace_broken;
  // Any other error of a running pool is left to GKE's repairs.
  if (pool->is_partial && (creation_failed || pool->lacks_machines)) return Action::replace_broken;
  // One without a hash is from an early release of the provisioner, which keeps it too.
  if (pool->status == Status::provisioning || !pool->labels.contains(keys::hash))
    return Action::await_nodes;
  const bool differs =
      pool->labels.at(keys::hash) != design.hash || has_another_shape(pool->placement, design);
  return differs ? Action::replace_outdated : Action::await_nodes;
}

bool occupies_pool(const Json& object, const std::string& extended_resource,
                   const std::string& own_job_uid) {
  const auto pod = WaitingPod::read(object);
  const auto* owner = pod.meta.controller();
  if (pod.meta.deleting ||
      (owner != nullptr && (owner->kind == "DaemonSet" || owner->uid == own_job_uid)))
    return false;
  // A pod that is too large to tell may well be using the chips.
  return pod.resources.contains(extended_resource) || !pod.claims.empty() ||
         member(object, "status").contains("extendedResourceClaimStatus") ||
         !omitted_field(object).empty();
}

PoolGc::Due PoolGc::due(const std::map<std::string, CloudPool>& pools, const OwnerLookup& cached,
                        TimePoint now) {
  const auto earlier = std::exchange(candidates_, {});
  Due result;
  for (const auto& [name, pool] : pools) {
    const auto owner = owner_in(pool.labels);
    if (!owner || !settings_.serves(owner->namespace_name)) continue;
    const auto job = find_owner_status(*owner, cached);
    if (job && !job->ended) continue;
    const auto known = earlier.find(name);
    const bool same = known != earlier.end() && known->second.owner == *owner &&
                      (!job || job->uid == known->second.uid);
    const auto& candidate = candidates_[name] =
        same ? known->second : Candidate{*owner, job ? job->uid : "", now};
    if (!same) {
      log::info("node_pools: {} has ended or is not found; its pool {} is due to go in {} s",
                owner->text(), name, core::whole_seconds(settings_.deletion_delay));
    }
    if (const auto at = candidate.since + settings_.deletion_delay; now < at) {
      result.next = std::min(result.next, at);
    } else if (pool.status != CloudPool::Status::stopping) {
      result.pools.push_back(name);
    }
  }
  return result;
}

std::optional<std::string> PoolGc::confirm(const std::string& pool, const OwnerLookup& fresh,
                                           TimePoint now) {
  auto& candidate = candidates_.at(pool);
  const auto since = std::exchange(candidate.since, now);
  const auto job = find_owner_status(candidate.owner, fresh);
  if (job && (!job->ended || job->uid != candidate.uid)) return std::nullopt;
  candidate.since = since;
  if (job) return candidate.owner.text() + " has ended";
  return candidate.owner.text() +
         (candidate.owner.job_set.empty() ? " is gone" : " is gone, or no longer has its Job");
}

}  // namespace polydra::controller::pools
