// Where a pod stands in its Job, and its Job in a JobSet.
#pragma once

#include "controller/rank_injection/place.hpp"

namespace polydra::controller::rank_injection {

/// What is read of a pod's Job and JobSet. The limit allows some 1,500 replicated jobs.
inline constexpr Resource owning_jobs = resources::jobs.with(
    "metadata{labels} spec{completionMode parallelism completions template{spec{subdomain}}}");
inline constexpr Resource owning_job_sets = resources::job_sets.with(
    "spec{network coordinator replicatedJobs{name replicas template{spec{completionMode "
    "parallelism completions template{metadata{labels} spec{subdomain}}}}}}",
    std::size_t{4} << 20);

/// The Jobs that a JobSet makes of one of its replicatedJobs.
JobGroup replicated_group(const Json& job_set, const Json& replicated_job);

Place place_in_job(const Pod& pod, const Lookup& lookup, std::optional<std::int64_t> likely_size,
                   Notes& notes);

}  // namespace polydra::controller::rank_injection
