#pragma once

#include "controller/objects/meta.hpp"
#include "controller/objects/resources.hpp"

namespace polydra::controller::eviction {

/// A pod whose extended resources come from a claim, and that is bound, unfinished and not being
/// deleted. No other pod is ever touched.
struct ExtendedPod {
  enum class Mark { none, ours, foreign };

  /// Only the fields that identify the pod.
  Meta meta;
  std::string claim_name;
  /// Who has set its condition DisruptionTarget.
  Mark mark = Mark::none;

  [[nodiscard]] ObjectName claim() const { return {meta.namespace_name, claim_name}; }

  static Watched watched();
  static std::optional<ExtendedPod> parse(const Json& object);
  bool operator==(const ExtendedPod&) const = default;
};

// Strategic patches of the status, which fail if the pod has changed since it was read.
Json marking_patch(const ExtendedPod& pod, const std::string& cause);
Json unmarking_patch(const ExtendedPod& pod);

}  // namespace polydra::controller::eviction
