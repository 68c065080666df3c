// Reads the API server's AdmissionReview, and writes the answer to it.
#pragma once

#include "controller/rank_injection/plan.hpp"

namespace polydra::controller::rank_injection {

struct Review {
  std::string uid;
  /// Nothing unless it is the creation of a pod.
  std::optional<Pod> pod{};
  bool dry_run = false;
  /// It has only those fields of a pod that a webhook reads.
  Json request{};
};

/// Throws unless the text is an AdmissionReview of version 1 with a request.
Review parse_review(std::string_view body);

/// Throws a Refusal if a field of the pod was too large to be read.
void require_whole(const Review& review);

/// A JSON Patch that only adds. Variables go before the container's own, which may then refer to
/// them as $(NAME), but after any that they refer to themselves.
Json patch_for(const Plan& plan);

/// These admit the pod, with a JSON Patch that may be empty.
Json admitting(const Review& review, const Json& patch, const Notes& warnings);
Json admitting(const Review& review, const Plan& plan);
Json refusing(const Review& review, int status, const std::string& message);

}  // namespace polydra::controller::rank_injection
