#pragma once

#include "controller/objects/basics.hpp"

namespace polydra::controller::wiring {

/// Kubernetes' limit on the parallelism of an Indexed Job. We hold replicas to it too.
inline constexpr std::int64_t max_job_size = 100'000;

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

/// From a Job's spec. Refuses one that is not Indexed, or whose pods would not all run at once.
std::int64_t job_size(const Json& spec, const std::string& what);

/// The Jobs that a JobSet makes of one of its replicatedJobs.
JobGroup replicated_group(const Json& job_set, const Json& replicated_job);

}  // namespace polydra::controller::wiring
