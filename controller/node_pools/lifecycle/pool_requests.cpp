#include "controller/node_pools/lifecycle/pool_requests.hpp"

namespace polydra::controller::pools {

void PoolRequests::redesign(CachedDesign& entry) {
  entry.design = nullptr;
  entry.refusal.clear();
  try {
    if (entry.pod->too_large) {
      throw Error(
          "the pod's labels, selectors, tolerations and resources take more than {} KiB of memory; "
          "give it fewer",
          WaitingPod::memory_limit / core::kib);
    }
    const auto lookup = cluster_lookup(context_.api, entry.pod->meta.namespace_name);
    if (auto design = design_pool(*entry.pod, entry.workload, lookup, settings_)) {
      entry.refusal = join(design->violations, "; ");
      if (entry.refusal.empty()) entry.design = std::make_shared<const Design>(std::move(*design));
    }
  } catch (const Error& error) {
    entry.refusal = error.what();
  }
  if (!entry.refusal.empty()) reporter_.refused(entry.pod->meta, entry.refusal);
  entry.retry.renew();
}

std::vector<PoolRequest> PoolRequests::gather(const std::string& zone, Waits& waits) {
  if (std::exchange(settings_.zone, zone) != zone) designs_.clear();
  auto earlier = std::exchange(designs_, {});
  std::vector<PoolRequest> requests;
  for (const auto& [key, pod] : pods_.all()) {
    const bool served = settings_.serves(pod->meta.namespace_name);
    const auto workload = served ? live_workload(*pod, owners_) : std::nullopt;
    if (!workload) {
      ++waits[served ? "no_live_job" : "namespace"];
      continue;
    }
    auto& entry = designs_[pod->meta.uid] = std::move(earlier[pod->meta.uid]);
    if (!entry.pod || *entry.pod != *pod || entry.workload != *workload) entry = {pod, *workload};
    if (!entry.design && !entry.retry.is_waiting()) redesign(entry);
    if (entry.design) {
      requests.push_back({pod, entry.design});
      continue;
    }
    // A claim or a class may yet appear, and neither is watched.
    reconciler_.again_at(entry.retry.until());
    if (!entry.refusal.empty()) ++waits["refused"];
  }
  std::ranges::stable_sort(requests, {},
                           [](const PoolRequest& one) { return one.pod->meta.created; });
  // Two pods of index 0 of one Job must not take turns at replacing its pool.
  std::set<std::string> jobs;
  std::vector<PoolRequest> distinct;
  for (auto& request : requests) {
    if (jobs.insert(request.pod->meta.controller()->uid).second)
      distinct.push_back(std::move(request));
  }
  return distinct;
}

bool PoolRequests::is_still_pending(const PoolRequest& request) {
  const auto object = context_.api.find(WaitingPod::watched().resource, request.pod->meta);
  const auto pod = object ? WaitingPod::parse(*object) : std::nullopt;
  return pod && *pod == *request.pod;
}

}  // namespace polydra::controller::pools
