#include "controller/rank_injection/serving_place.hpp"

#include "controller/rank_injection/profile.hpp"

namespace polydra::controller::rank_injection {
namespace {

constexpr Resource owning_stateful_sets =
    resources::stateful_sets.with("spec{replicas ordinals podManagementPolicy serviceName}");
constexpr Resource owning_leader_worker_sets = resources::leader_worker_sets.with(
    "spec{leaderWorkerTemplate{leaderTemplate{metadata{labels}} "
    "workerTemplate{metadata{labels}}}}");
constexpr Resource owning_ray_clusters =
    resources::ray_clusters.with("spec{workerGroupSpecs{groupName numOfHosts}}");

std::string leader_worker_key(std::string_view name) {
  return fmt::format("leaderworkerset.sigs.k8s.io/{}", name);
}

Json required_owner(const Lookup& lookup, const Resource& resource, const std::string& name,
                    const std::string& uid) {
  auto owner = find_owner(lookup, resource, name, uid);
  if (!owner) throw Refusal("its {} {} {}", resource.kind, quote(name), lookup.absence());
  return std::move(*owner);
}

std::int64_t checked_size(std::int64_t size, const std::string& what) {
  if (size < 1 || size > max_job_size)
    throw Refusal("{} has {} pods, but must have from 1 to {}", what, size, max_job_size);
  return size;
}

std::int64_t ordinal_in(const Pod& pod, const std::string& stateful_set) {
  const auto text = core::between(pod.name, stateful_set + "-", "");
  if (!text)
    throw Refusal("its name is not {}-ORDINAL, as a StatefulSet's pods' are", stateful_set);
  return checked_count(*text, "ordinal");
}

Place place_in_stateful_set(const Pod& pod, const Owner& owner, const Lookup& lookup,
                            Notes& notes) {
  const auto stateful_set = required_owner(lookup, owning_stateful_sets, owner.name, owner.uid);
  const auto& spec = member(stateful_set, "spec");
  const auto what = "the StatefulSet " + quote(owner.name);
  const auto first = std::clamp<std::int64_t>(int_of(member(spec, "ordinals"), "start").value_or(0),
                                              0, max_job_size);
  const JobGroup group{.stem = owner.name,
                       .size = checked_size(int_of(spec, "replicas").value_or(1), what),
                       .subdomain = text_of(spec, "serviceName"),
                       .first_ordinal = first};
  if (group.size > 1 && text_of(spec, "podManagementPolicy") != "Parallel") {
    notes.push_back(
        fmt::format("{} starts a pod only when the one before it is ready, which may wait for its "
                    "peers; set its podManagementPolicy to Parallel",
                    what));
  }
  return {Workload::stateful_set, group, 0, ordinal_in(pod, owner.name) - first};
}

// A leader that only routes requests has no profile, and neither has a worker that only helps it.
bool has_same_profile(const Pod& pod, const char* other_template, const Lookup& lookup,
                      Notes& notes) {
  const auto name = pod.meta.label(leader_worker_key("name"));
  const auto set = find_owner(lookup, owning_leader_worker_sets, name, "");
  if (!set) {
    if (!lookup.is_file) throw Refusal("its LeaderWorkerSet {} does not exist", quote(name));
    notes.push_back(fmt::format(
        "without the LeaderWorkerSet {}, its leader and workers are taken to have one profile",
        quote(name)));
    return true;
  }
  const auto& templates = member(member(*set, "spec"), "leaderWorkerTemplate");
  return !templates.contains("leaderTemplate") ||
         parse_meta(member(templates, other_template)).label(profile_label) ==
             pod.meta.label(profile_label);
}

// LeaderWorkerSet's own webhook may run before or after ours, so this reads nothing that it adds.
Place place_in_leader_worker_set(const Pod& pod, const Lookup& lookup, Notes& notes) {
  const auto annotation = [&](std::string_view name) {
    return pod.meta.annotation(leader_worker_key(name));
  };
  const auto count = [&](std::string_view name) {
    return checked_size(checked_count(annotation(name), leader_worker_key(name)), "its group");
  };
  const bool is_leader = pod.meta.label(leader_worker_key("worker-index")) == "0";
  const auto leader = is_leader ? pod.name : annotation("leader-name");
  if (leader.empty()) {
    throw Refusal("it lacks the annotation {}, which LeaderWorkerSet gives its workers",
                  leader_worker_key("leader-name"));
  }
  const bool is_mixed =
      !has_same_profile(pod, is_leader ? "workerTemplate" : "leaderTemplate", lookup, notes);
  const std::int64_t first = is_mixed && !is_leader ? 1 : 0;
  const auto pods = is_mixed && is_leader ? 1 : checked_size(count("size") - first, "its group");

  auto size = pods;
  if (!annotation("subgroup-size").empty() && pods > 1) {
    if (pods % count("subgroup-size") == 0) {
      size = count("subgroup-size");
    } else {
      notes.push_back(fmt::format(
          "its {} pods do not divide into subgroups of {}, so they count as one slice; if the "
          "leader has no devices, leave the label {} off its template",
          pods, count("subgroup-size"), profile_label));
    }
  }
  const bool has_own_service = is_leader && annotation("subdomainPolicy") == "UniquePerReplica";
  const JobGroup group{.stem = leader,
                       .replicated = size < pods,
                       .jobs = pods / size,
                       .size = size,
                       .subdomain = has_own_service ? leader : pod.subdomain,
                       .first_ordinal = first,
                       .has_leader = true};
  const auto position = is_leader ? 0 : ordinal_in(pod, leader) - first;
  return {Workload::leader_worker_set, group, position / size, position % size};
}

// The names are those that Google's webhook for KubeRay gives, so that the two can run together.
Place place_in_ray_cluster(const Pod& pod, const Owner& owner, const Lookup& lookup) {
  const auto cluster = required_owner(lookup, owning_ray_clusters, owner.name, owner.uid);
  const auto name = pod.meta.label("ray.io/group");
  const auto& groups = items_of(member(cluster, "spec"), "workerGroupSpecs");
  const auto own = std::ranges::find_if(
      groups, [&](const Json& one) { return text_of(one, "groupName") == name; });
  if (own == groups.end()) {
    throw Refusal(
        "it is in no worker group of the RayCluster {}; label only the workers' templates",
        quote(owner.name));
  }
  const auto number = [&](const std::string& key) {
    if (!pod.meta.labels.contains(key))
      throw Refusal("it lacks the label {}; KubeRay needs its feature RayMultiHostIndexing", key);
    return checked_count(pod.meta.label(key), key);
  };
  JobGroup group{
      .stem = fmt::format("{}-{}", name, number("ray.io/worker-group-replica-index")),
      .size = checked_size(int_of(*own, "numOfHosts").value_or(1), "a replica of " + quote(name)),
      .subdomain = pod.subdomain};
  // KubeRay makes this Service, and numbers the hosts, only where a replica has several.
  if (group.size == 1) return {Workload::ray_cluster, group};
  if (group.subdomain.empty()) group.subdomain = owner.name + "-headless";
  return {Workload::ray_cluster, group, 0, number("ray.io/replica-host-index")};
}

}  // namespace

std::optional<Place> place_in_serving_workload(const Pod& pod, const Lookup& lookup, Notes& notes) {
  // A LeaderWorkerSet's pods belong to StatefulSets too.
  if (pod.meta.labels.contains(leader_worker_key("name")))
    return place_in_leader_worker_set(pod, lookup, notes);
  for (const auto& owner : pod.meta.owners) {
    const auto is = [&](const Resource& resource) {
      return owner.kind == resource.kind &&
             (owner.api_version.empty() ||
              owner.api_version.starts_with(fmt::format("{}/", resource.group)));
    };
    if (is(resources::stateful_sets)) return place_in_stateful_set(pod, owner, lookup, notes);
    if (is(resources::ray_clusters)) return place_in_ray_cluster(pod, owner, lookup);
  }
  return std::nullopt;
}

}  // namespace polydra::controller::rank_injection
