#pragma once

#include "controller/objects/meta.hpp"
#include "controller/objects/resources.hpp"

namespace polydra::controller::wiring {

/// The pod cannot be wired as it is; the message says what to change.
class Refusal : public Error {
 public:
  using Error::Error;
};

/// What is read of a pod's Job and JobSet. The limit allows some 1,500 replicated jobs.
inline constexpr Resource owning_jobs = resources::jobs.with(
    "metadata{labels} spec{completionMode parallelism completions template{spec{subdomain}}}");
inline constexpr Resource owning_job_sets = resources::job_sets.with(
    "spec{network coordinator replicatedJobs{name replicas template{spec{completionMode "
    "parallelism completions template{metadata{labels} spec{subdomain}}}}}}",
    std::size_t{4} << 20);

using Notes = std::vector<std::string>;

/// Where the objects around a pod come from: the cluster, or the pod's file.
struct Lookup {
  /// In the pod's namespace, if the kind has one. A file, given no name, gives its only one.
  std::function<std::optional<Json>(const Resource&, const std::string& name)> find;
  /// What a file lacks may exist all the same, and so is inferred where it can be.
  bool is_file = false;

  /// For the end of "the Job x ...".
  [[nodiscard]] std::string_view absence() const {
    return is_file ? "is not in the file; add it after the pod" : "does not exist";
  }
};

/// `others` must outlive the result.
Lookup file_lookup(const std::string& namespace_name, const std::vector<Json>& others);

}  // namespace polydra::controller::wiring
