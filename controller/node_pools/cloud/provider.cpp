#include "controller/node_pools/cloud/provider.hpp"

namespace polydra::controller::pools {

CloudPool parse_cloud_pool(const Json& node_pool) {
  const auto& placement = member(node_pool, "placementPolicy");
  CloudPool pool{
      .name = text_of(node_pool, "name"),
      .labels = text_map_of(member(node_pool, "config"), "labels"),
      .placement = {text_of(placement, "tpuTopology"), text_of(placement, "policyName")}};
  // A pool that is being repaired or is partly usable counts as running.
  const auto status = text_of(node_pool, "status");
  if (status == "PROVISIONING") pool.status = CloudPool::Status::provisioning;
  if (status == "STOPPING") pool.status = CloudPool::Status::stopping;
  if (status == "ERROR") pool.status = CloudPool::Status::error;
  pool.is_partial = status == "RUNNING_WITH_ERROR";
  std::vector<std::string> problems;
  for (const auto& condition : items_of(node_pool, "conditions")) {
    problems.push_back(text_of(condition, "message"));
    const auto code = text_of(condition, "code");
    pool.lacks_machines |= code == "GCE_STOCKOUT" || code == "GCE_QUOTA_EXCEEDED" ||
                           text_of(condition, "canonicalCode") == "RESOURCE_EXHAUSTED";
  }
  pool.problem = problems.empty() ? text_of(node_pool, "statusMessage") : join(problems, "; ");
  return pool;
}

}  // namespace polydra::controller::pools
