#pragma once

#include "controller/kubectl/why/facts.hpp"

namespace polydra::controller::kubectl::why {

struct Explanation {
  /// The name is empty if there is no pod.
  ObjectName pod{};
  std::string phase{};
  std::string node{};
  /// What the pod is doing, and what it asks for.
  std::string summary{};
  /// Those that block come first.
  Findings findings{};
  /// The message of the condition PodScheduled, while that is false.
  std::string scheduler{};
};

/// Throws if there is no such pod, and no sign of one that was to be created.
Explanation explain(const Facts& facts);

std::string explanation_text(const Explanation& explanation);
/// Scripts depend on these fields, so never rename or remove one.
std::string explanation_json(const Explanation& explanation);

}  // namespace polydra::controller::kubectl::why
