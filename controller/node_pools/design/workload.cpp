#include "controller/node_pools/design/workload.hpp"

#include "controller/node_pools/design/keys.hpp"
#include "controller/runtime/api.hpp"

namespace polydra::controller::pools {
namespace {

// Far above any machine, and far below an overflow of a sum.
constexpr std::int64_t most_of_a_resource = 1'000'000;
// The API does not bound the text of an owner reference, but no real name or UID is longer.
constexpr std::size_t longest_name = 253;

bool runs_alone(const core::ContainerDevices& container) {
  return container.role == core::ContainerDevices::Role::init;
}

void add_resources(WaitingPod& pod, const core::ContainerDevices& container) {
  for (const auto& [name, amount] : container.amounts) {
    if (name.find('/') == std::string::npos) continue;
    auto& total = pod.resources.try_emplace(name, 0).first->second;
    if (!total || !amount || *amount < 0 || *amount > most_of_a_resource) {
      total.reset();
    } else {
      total = runs_alone(container) ? std::max(*total, *amount) : *total + *amount;
    }
  }
}

bool is_unschedulable(const Json& pod) {
  const auto& scheduled = condition_of(pod, "PodScheduled");
  return text_of(member(pod, "status"), "phase") == "Pending" &&
         text_of(scheduled, "status") == "False" && text_of(scheduled, "reason") == "Unschedulable";
}

OwnerStatus owner_status_of(const Json& object, const Meta& meta, std::string_view success) {
  return {meta.uid, is_condition_true(object, success) || is_condition_true(object, "Failed"),
          meta.deleting};
}

}  // namespace

std::string label_or_annotation(const Meta& meta, const std::string& key) {
  return meta.labels.contains(key) ? meta.label(key) : meta.annotation(key);
}

std::optional<std::string> WaitingPod::why_no_pool() const {
  if (!selector.contains(keys::topology))
    return fmt::format("the pod's nodeSelector has no {}", keys::topology);
  if (meta.label(keys::disable) == "true" || meta.annotation(keys::disable) == "true")
    return fmt::format("the pod has {}", keys::disable);
  if (label_or_annotation(meta, keys::completion_index) != "0")
    return fmt::format("only the pod of an Indexed Job whose {} is 0 gets one",
                       keys::completion_index);
  if (meta.deleting) return "the pod is being deleted";
  return std::nullopt;
}

WaitingPod WaitingPod::read(const Json& object) {
  const auto& spec = member(object, "spec");
  WaitingPod pod{.meta = parse_meta(object),
                 .selector = text_map_of(spec, "nodeSelector"),
                 .node_affinity = member(member(spec, "affinity"), "nodeAffinity"),
                 .unschedulable = is_unschedulable(object)};
  auto devices = core::read_pod_devices(object);
  // Those that run side by side are summed before any init container is compared with the sum.
  std::ranges::stable_sort(devices.containers, {}, runs_alone);
  for (const auto& container : devices.containers) add_resources(pod, container);
  std::set<std::string> named;
  for (const auto& claim : devices.claims) {
    if (claim.claim_name.empty() || named.insert(claim.claim_name).second)
      pod.claims.push_back(claim);
  }
  for (const auto& toleration : items_of(spec, "tolerations"))
    pod.tolerated.insert(text_of(toleration, "key"));
  return pod;
}

Watched WaitingPod::watched() {
  static const auto fields = fmt::format(
      "metadata{{creationTimestamp deletionTimestamp labels annotations{{{} {} {} {} {}}} "
      "ownerReferences[controller=true]{{controller kind name uid}}}} spec{{nodeSelector "
      "affinity{{nodeAffinity{{requiredDuringSchedulingIgnoredDuringExecution}}}} "
      "containers{{resources}} initContainers{{resources restartPolicy}} resourceClaims "
      "tolerations{{key}}}} status{{phase conditions[type=PodScheduled]{{type status reason}} "
      "resourceClaimStatuses extendedResourceClaimStatus{{resourceClaimName}}}}",
      keys::completion_index, keys::disable, keys::copy_labels, keys::networks,
      keys::service_account);
  return {resources::pods.with(fields), field_query("status.phase=Pending,spec.nodeName=")};
}

std::optional<WaitingPod> WaitingPod::parse(const Json& object) {
  if (!is_unschedulable(object)) return std::nullopt;
  auto pod = read(object);
  const auto* owner = pod.meta.controller();
  if (pod.why_no_pool() || owner == nullptr || owner->kind != "Job") return std::nullopt;
  if (omitted_field(object).empty() && core::memory_of(object) <= memory_limit) return pod;
  WaitingPod reduced{.meta = {{pod.meta.namespace_name, pod.meta.name}, pod.meta.uid},
                     .too_large = true};
  reduced.meta.owners.push_back({"", owner->kind, owner->name.substr(0, longest_name),
                                 owner->uid.substr(0, longest_name), true});
  return reduced;
}

Watched JobState::watched() {
  return {resources::jobs.with(
      "metadata{deletionTimestamp ownerReferences[controller=true]{controller kind name}} "
      "spec{parallelism completions} status{conditions{type status}}")};
}

// The limit allows about 150 replicated jobs. For a JobSet with more, has_job is always true.
Watched JobSetState::watched() {
  return {
      resources::job_sets.with("metadata{deletionTimestamp} spec{replicatedJobs{name replicas}} "
                               "status{conditions{type status}}",
                               64 * core::kib)};
}

std::optional<JobState> JobState::parse(const Json& object) {
  const auto meta = parse_meta(object);
  JobState job{owner_status_of(object, meta, "Complete")};
  const auto* owner = meta.controller();
  if (owner != nullptr && owner->kind == resources::job_sets.kind)
    job.job_set = owner->name.substr(0, longest_name);
  const auto& spec = member(object, "spec");
  const auto parallelism = int_of(spec, "parallelism").value_or(1);
  job.pods_at_once = std::min(parallelism, int_of(spec, "completions").value_or(parallelism));
  return job;
}

std::optional<JobSetState> JobSetState::parse(const Json& object) {
  const auto meta = parse_meta(object);
  JobSetState job_set{owner_status_of(object, meta, "Completed")};
  for (const auto& group : items_of(member(object, "spec"), "replicatedJobs"))
    job_set.replicas[meta.name + "-" + text_of(group, "name")] =
        int_of(group, "replicas").value_or(1);
  return job_set;
}

bool JobSetState::has_job(const std::string& job) const {
  const auto hyphen = job.rfind('-');
  if (replicas.empty() || hyphen == std::string::npos) return true;
  const auto group = replicas.find(job.substr(0, hyphen));
  return group != replicas.end() && core::parse_int(job.substr(hyphen + 1)) < group->second;
}

}  // namespace polydra::controller::pools
