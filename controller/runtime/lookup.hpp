// Finds the objects around a pod, in the cluster or in the file that `explain` was given.
#pragma once

#include "controller/runtime/api.hpp"
#include "core/kube/pod_devices.hpp"

namespace polydra::controller {

/// The pod cannot be served as it is; the message says what to change.
class Refusal : public Error {
 public:
  using Error::Error;
};

/// A failure is thrown, and never taken for absence.
struct Lookup {
  /// In the pod's namespace, if the kind has one. Given no name, a file gives its only one.
  std::function<std::optional<Json>(const Resource&, const std::string& name)> find;
  std::function<std::vector<Json>()> device_classes;
  /// What a file lacks may exist all the same, and so is inferred where it can be.
  bool is_file = false;

  /// Completes a sentence such as "the Job x ...".
  [[nodiscard]] std::string_view absence() const {
    return is_file ? "is not in the file; add it after the pod" : "does not exist";
  }
};

/// `documents` must outlive the result.
Lookup file_lookup(const std::string& namespace_name, const std::vector<Json>& documents);

/// Starts no request for a named object after the deadline.
Lookup cluster_lookup(Api& api, const std::string& namespace_name, TimePoint deadline = never);

/// The `devices` in the spec of a ResourceClaim or of a ResourceClaimTemplate.
const Json& requested_devices(const Json& object, bool is_template);

/// What would satisfy a request of a claim, best first, in every version of the API.
Json::array_t alternatives_of(const Json& request);

}  // namespace polydra::controller
