#include "controller/wiring/job_group.hpp"

#include "controller/runtime/lookup.hpp"

namespace polydra::controller::wiring {

std::string JobGroup::job_name(std::int64_t job) const {
  return replicated ? fmt::format("{}-{}", stem, job) : stem;
}

std::string JobGroup::host(std::int64_t pod) const {
  return fmt::format("{}-{}{}{}", job_name(pod / size), pod % size, subdomain.empty() ? "" : ".",
                     subdomain);
}

std::int64_t job_size(const Json& spec, const std::string& what) {
  // The API server always fills it in, and JobSet's default is Indexed.
  if (const auto mode = text_of(spec, "completionMode"); !mode.empty() && mode != "Indexed")
    throw Refusal("{} does not number its pods; set its completionMode to Indexed", what);
  for (const auto* key : {"parallelism", "completions"}) {
    if (!member(spec, key).is_null() && !int_of(spec, key))
      throw Refusal("the {} of {} must be a whole number, without quotes", key, what);
  }
  const auto parallelism = int_of(spec, "parallelism").value_or(1);
  const auto size = int_of(spec, "completions").value_or(parallelism);
  if (size < 1 || size > max_job_size)
    throw Refusal("{} has {} completions, but must have from 1 to {}", what, size, max_job_size);
  if (parallelism < size) {
    throw Refusal(
        "{} runs only {} of its {} pods at once, and those would wait for the rest; set its "
        "parallelism to its completions",
        what, parallelism, size);
  }
  return size;
}

JobGroup replicated_group(const Json& job_set, const Json& replicated_job) {
  const auto set_name = parse_meta(job_set).name;
  const auto name = text_of(replicated_job, "name");
  const auto what = fmt::format("the replicated job {} of {}", quote(name), quote(set_name));
  const auto& spec = member(member(replicated_job, "template"), "spec");
  JobGroup group{set_name + "-" + name, true, int_of(replicated_job, "replicas").value_or(1),
                 job_size(spec, what)};
  if (group.jobs < 0 || group.jobs > max_job_size)
    throw Refusal("{} has {} replicas, but may have up to {}", what, group.jobs, max_job_size);
  const auto& network = member(member(job_set, "spec"), "network");
  if (bool_of(network, "enableDNSHostnames", true)) {
    const auto own = text_of(network, "subdomain");
    group.subdomain = own.empty() ? set_name : own;
  } else {
    group.subdomain = text_of(member(member(spec, "template"), "spec"), "subdomain");
  }
  return group;
}

}  // namespace polydra::controller::wiring
