#include "controller/node_pools/explanation.hpp"

#include "controller/node_pools/design/design.hpp"
#include "controller/node_pools/design/keys.hpp"

namespace polydra::controller::pools {
namespace {

// A hand-written pod may lack the owner reference that every real one has.
std::string job_name_of(const Meta& pod, const Lookup& documents, const JobHint& hint) {
  if (const auto* owner = pod.controller()) return owner->kind == "Job" ? owner->name : "";
  for (const auto& owner : pod.owners) {
    if (owner.kind == "Job") return owner.name;
  }
  for (const auto* key : {"batch.kubernetes.io/job-name", "job-name"}) {
    if (auto name = pod.label(key); !name.empty()) return name;
  }
  const auto job_set = label_or_annotation(pod, keys::job_set_name);
  const auto replicated = label_or_annotation(pod, "jobset.sigs.k8s.io/replicatedjob-name");
  const auto index = label_or_annotation(pod, "jobset.sigs.k8s.io/job-index");
  if (!job_set.empty() && !replicated.empty() && !index.empty())
    return fmt::format("{}-{}-{}", job_set, replicated, index);
  if (!hint.job.empty()) return hint.job;
  return parse_meta(documents.find(resources::jobs, "").value_or(Json())).name;
}

Workload workload_of(const Meta& pod, const std::string& job_name, const Lookup& documents,
                     const JobHint& hint) {
  Workload workload{{pod.namespace_name, job_name, label_or_annotation(pod, keys::job_set_name)},
                    hint.pods};
  if (workload.owner.job_set.empty()) workload.owner.job_set = hint.job_set;
  if (const auto document = documents.find(resources::jobs, job_name)) {
    const auto job = *JobState::parse(*document);
    workload.pods_at_once = job.pods_at_once;
    // A Job with a UID is from a cluster, and so would show its owner.
    if (!job.uid.empty() || !job.job_set.empty()) workload.owner.job_set = job.job_set;
  }
  return workload;
}

std::vector<std::string> obstacles(const WaitingPod& pod, const NodePoolSettings& settings) {
  std::vector<std::string> notes;
  if (!settings.enabled) notes.emplace_back("node_pools.enabled is false, so no pool is made");
  if (!settings.serves(pod.meta.namespace_name)) {
    notes.push_back(fmt::format("the namespace {} is not in node_pools.namespaces",
                                quote(pod.meta.namespace_name)));
  }
  if (!pod.unschedulable)
    notes.emplace_back("the pool is made only once the scheduler finds the pod unschedulable");
  if (settings.project.empty() || settings.location.empty() || settings.cluster.empty())
    notes.emplace_back("the metadata server will be asked for the project, location or cluster");
  if (settings.zone.empty())
    notes.emplace_back("node_pools.zone is not set, so locations will be the controller's zone");
  return notes;
}

}  // namespace
}  // namespace polydra::controller::pools

namespace polydra::controller {

PoolExplanation explain_node_pool(const Json& object, const std::vector<Json>& others,
                                  const NodePoolSettings& settings, const JobHint& hint) {
  using namespace pools;
  auto pod = WaitingPod::read(object);
  if (pod.meta.namespace_name.empty()) pod.meta.namespace_name = "default";
  const auto none = [](const std::string& why) {
    return PoolExplanation{nullptr, {"no node pool: " + why}};
  };
  if (const auto why = pod.why_no_pool()) return none(*why);
  const auto documents = file_lookup(pod.meta.namespace_name, others);
  auto notes = obstacles(pod, settings);
  auto job_name = job_name_of(pod.meta, documents, hint);
  const auto job_set = label_or_annotation(pod.meta, keys::job_set_name);
  if (job_name.empty() && !job_set.empty() && pod.meta.controller() == nullptr) {
    job_name = job_set + "-job-0";
    notes.push_back(
        fmt::format("the pod names no Job, so {} stands in for it in the pool's labels{}",
                    quote(job_name), pod.meta.label(keys::job_key).empty() ? " and name" : ""));
  }
  if (job_name.empty()) return none("the pod belongs to no Job");
  const auto design =
      design_pool(pod, workload_of(pod.meta, job_name, documents, hint), documents, settings);
  if (!design) {
    return none(fmt::format("the pod asks for no TPUs, by {} or by a claim of a TPU DeviceClass",
                            settings.extended_resource));
  }
  if (const auto& policy = design->machines.placement.policy; !policy.empty())
    notes.push_back(fmt::format("the workload policy {} must exist", policy));
  for (const auto& violation : design->violations)
    notes.push_back("the pool would be refused: " + violation);
  notes.insert(notes.end(), design->notes.begin(), design->notes.end());
  return {design->node_pool, std::move(notes)};
}

}  // namespace polydra::controller
