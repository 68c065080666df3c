// Where a pod stands among the pods that it works with.
#pragma once

#include "controller/rank_injection/pod.hpp"

namespace polydra::controller::rank_injection {

/// Kubernetes' limit on the parallelism of an Indexed Job. We hold every other count to it too.
inline constexpr std::int64_t max_job_size = 100'000;

enum class Workload { job, stateful_set, leader_worker_set, ray_cluster };

/// Jobs of one size, such as a plain Job alone or the replicas of a JobSet's replicated job. A
/// StatefulSet counts as a job too, as do a LeaderWorkerSet's subgroup and a Ray worker replica.
struct JobGroup {
  /// What the names start with: the plain Job's name, "JOBSET-REPLICATEDJOB", and so on.
  std::string stem{};
  bool replicated = false;
  std::int64_t jobs = 1;
  std::int64_t size = 1;
  std::string subdomain{};
  /// If set, the hosts are STEM-ORDINAL, numbered from this through all of the jobs.
  std::optional<std::int64_t> first_ordinal{};
  /// The host with the ordinal 0 is then STEM itself.
  bool has_leader = false;

  [[nodiscard]] std::int64_t pods() const { return jobs * size; }
  [[nodiscard]] std::string job_name(std::int64_t job) const;
  /// Of a pod, counted through all of the jobs.
  [[nodiscard]] std::string hostname(std::int64_t pod) const;
  /// With the subdomain, so that it resolves within the namespace.
  [[nodiscard]] std::string host(std::int64_t pod) const;
};

struct JobSetMembership {
  std::string name{};
  std::string uid{};
  std::string replicated_job{};
  /// The host that the JobSet names as such, if any.
  std::string coordinator{};
  /// Whether it has other replicated jobs; nothing if the labels do not tell.
  std::optional<bool> has_others{};
};

struct Place {
  Workload workload = Workload::job;
  JobGroup group{};
  std::int64_t job = 0;
  std::int64_t index = 0;
  std::optional<JobSetMembership> job_set{};

  [[nodiscard]] std::int64_t in_group() const { return job * group.size + index; }
  /// A LeaderWorkerSet's subgroups are slices too, but each has work of its own.
  [[nodiscard]] bool is_multislice() const { return job_set && group.jobs > 1; }
  /// What users call the job, such as "StatefulSet".
  [[nodiscard]] std::string_view job_noun() const;
};

/// `likely_size` stands in for a Job that a file lacks.
Place find_place(const Pod& pod, const Lookup& lookup, std::optional<std::int64_t> likely_size,
                 Notes& notes);

/// Nothing if there is none of that name. Refuses a later one of the same name.
std::optional<Json> find_owner(const Lookup& lookup, const Resource& resource,
                               const std::string& name, const std::string& uid);

/// The value of the pod's label or annotation `key`, as a number up to max_job_size.
std::int64_t checked_count(const std::string& text, const std::string& key);

}  // namespace polydra::controller::rank_injection
