#include "controller/node_pools/lifecycle/fit.hpp"

#include "controller/node_pools/design/keys.hpp"

namespace polydra::controller::pools {
namespace {

// The hash leaves the topology out. The node count cannot tell, since the provisioner's is wrong
// for hosts of eight chips, and a pool may have been resized.
bool has_another_shape(const Placement& placed, const Design& design) {
  if (!placed.topology.empty()) return placed.topology != design.topology;
  constexpr std::string_view prefix = "tpu-provisioner-";
  if (const auto at = placed.policy.rfind(prefix); at != std::string::npos)
    return placed.policy.substr(at + prefix.size()) != design.topology;
  return placed.policy.empty() && design.machines.count > 1;
}

}  // namespace

Fit fit_of(const CloudPool& pool, const Design& design, bool creation_failed) {
  auto owner = owner_in(pool.labels);
  if (owner && owner->job.empty()) owner->job = design.owner.job;
  if (owner != design.owner) return Fit::foreign;
  if (pool.status == CloudPool::Status::stopping) return Fit::stopping;
  if (pool.status == CloudPool::Status::error) return Fit::broken;
  // Any other error of a running pool is left to GKE's repairs.
  if (pool.is_partial && (creation_failed || pool.lacks_machines)) return Fit::broken;
  // One without a hash is from an early release of the provisioner, which keeps it too.
  if (pool.status == CloudPool::Status::provisioning || !pool.labels.contains(keys::hash))
    return Fit::suitable;
  const bool differs =
      pool.labels.at(keys::hash) != design.hash || has_another_shape(pool.placement, design);
  return differs ? Fit::outdated : Fit::suitable;
}

}  // namespace polydra::controller::pools
