// Where a pod stands in its Job, and its Job in a JobSet.
#pragma once

#include "controller/rank_injection/pod.hpp"

namespace polydra::controller::rank_injection {

/// What is read of a pod's Job and JobSet. The limit allows some 1,500 replicated jobs.
inline constexpr Resource owning_jobs = resources::jobs.with(
    "metadata{labels} spec{completionMode parallelism completions template{spec{subdomain}}}");
inline constexpr Resource owning_job_sets = resources::job_sets.with(
    "spec{network coordinator replicatedJobs{name replicas template{spec{completionMode "
    "parallelism completions template{metadata{labels} spec{subdomain}}}}}}",
    std::size_t{4} << 20);

/// Indexed Jobs of one size: a plain one alone, or the replicas of a JobSet's replicated job.
struct JobGroup {
  /// The plain Job's name, or "JOBSET-REPLICATEDJOB".
  std::string stem{};
  bool replicated = false;
  std::int64_t jobs = 1;
  std::int64_t size = 1;
  std::string subdomain{};

  [[nodiscard]] std::int64_t pods() const { return jobs * size; }
  [[nodiscard]] std::string job_name(std::int64_t job) const;
  /// Of a pod, counted through all of the Jobs. It resolves within their namespace.
  [[nodiscard]] std::string host(std::int64_t pod) const;
};

/// The Jobs that a JobSet makes of one of its replicatedJobs.
JobGroup replicated_group(const Json& job_set, const Json& replicated_job);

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
  JobGroup group{};
  std::int64_t job = 0;
  std::int64_t index = 0;
  std::optional<JobSetMembership> job_set{};

  [[nodiscard]] std::int64_t in_group() const { return job * group.size + index; }
};

/// `likely_size` stands in for a Job that a file lacks.
Place find_place(const Pod& pod, const Lookup& lookup, std::optional<std::int64_t> likely_size,
                 Notes& notes);

/// Nothing if there is none of that name. Refuses a later one of the same name.
std::optional<Json> find_owner(const Lookup& lookup, const Resource& resource,
                               const std::string& name, const std::string& uid);

}  // namespace polydra::controller::rank_injection
