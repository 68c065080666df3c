#include "controller/node_pools/lifecycle/demands.hpp"

namespace polydra::controller::pools {
namespace {

bool goes_on(const Life* life) { return life != nullptr && !life->ended && !life->deleting; }

}  // namespace

Demands::Demands(const Context& context, Reconciler& reconciler, Reporter& reporter,
                 NodePoolSettings settings)
    : context_(context),
      reconciler_(reconciler),
      reporter_(reporter),
      settings_(std::move(settings)),
      pods_(reconciler.follow<WaitingPod>()),
      jobs_(reconciler.follow<JobState>()),
      job_sets_(reconciler.follow<JobSetState>()) {}

// The owner is found through references, and not through labels that any pod may carry. A pool for
// a job that has ended would be deleted and made over and over.
std::optional<Workload> Demands::live_workload(const WaitingPod& pod) const {
  const auto& home = pod.meta.namespace_name;
  const auto& owner = *pod.meta.controller();
  const auto job = jobs_.find(home + "/" + owner.name);
  if (!goes_on(job.get()) || job->uid != owner.uid) return std::nullopt;
  if (!job->job_set.empty()) {
    const auto job_set = job_sets_.find(home + "/" + job->job_set);
    if (!goes_on(job_set.get()) || !job_set->has_job(owner.name)) return std::nullopt;
  }
  return Workload{{home, owner.name, job->job_set}, job->pods_at_once};
}

void Demands::judge(Verdict& verdict) {
  verdict.design = nullptr;
  verdict.refusal.clear();
  try {
    if (verdict.pod->too_large) {
      throw Error(
          "the pod's labels, selectors, tolerations and resources take more than {} KiB of memory; "
          "give it fewer",
          WaitingPod::memory_limit / core::kib);
    }
    const auto lookup = cluster_lookup(context_.api, verdict.pod->meta.namespace_name);
    if (auto design = design_pool(*verdict.pod, verdict.workload, lookup, settings_)) {
      verdict.refusal = join(design->objections, "; ");
      if (verdict.refusal.empty())
        verdict.design = std::make_shared<const Design>(std::move(*design));
    }
  } catch (const Error& error) {
    verdict.refusal = error.what();
  }
  if (!verdict.refusal.empty()) reporter_.refused(verdict.pod->meta, verdict.refusal);
  verdict.kept.renew();
}

std::vector<Demand> Demands::gather(const std::string& zone, Waits& waits) {
  if (std::exchange(settings_.zone, zone) != zone) verdicts_.clear();
  auto earlier = std::exchange(verdicts_, {});
  std::vector<Demand> demands;
  for (const auto& [key, pod] : pods_.all()) {
    const bool served = settings_.serves(pod->meta.namespace_name);
    const auto workload = served ? live_workload(*pod) : std::nullopt;
    if (!workload) {
      ++waits[served ? "no_live_job" : "namespace"];
      continue;
    }
    auto& verdict = verdicts_[pod->meta.uid] = std::move(earlier[pod->meta.uid]);
    if (!verdict.pod || *verdict.pod != *pod || verdict.workload != *workload)
      verdict = {pod, *workload};
    if (!verdict.design && !verdict.kept.lasts()) judge(verdict);
    if (verdict.design) {
      demands.push_back({pod, verdict.design});
      continue;
    }
    // A claim or a class may yet appear, and neither is watched.
    reconciler_.again_at(verdict.kept.until());
    if (!verdict.refusal.empty()) ++waits["refused"];
  }
  std::stable_sort(demands.begin(), demands.end(), [](const Demand& one, const Demand& other) {
    return one.pod->meta.created < other.pod->meta.created;
  });
  // Two leaders of one Job must not take turns at replacing its pool.
  std::set<std::string> jobs;
  std::vector<Demand> distinct;
  for (auto& demand : demands) {
    if (jobs.insert(demand.pod->meta.controller()->uid).second)
      distinct.push_back(std::move(demand));
  }
  return distinct;
}

bool Demands::still_stands(const Demand& demand) {
  const auto object = context_.api.find(WaitingPod::watched().resource, demand.pod->meta);
  const auto pod = object ? WaitingPod::parse(*object) : std::nullopt;
  return pod && *pod == *demand.pod;
}

}  // namespace polydra::controller::pools
