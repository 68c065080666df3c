// The variables that a pod is given. The webhook injects them, and `explain` prints them.
#pragma once

#include "controller/rank_injection/pod.hpp"
#include "controller/rank_injection/profile.hpp"

namespace polydra::controller::rank_injection {

struct Variable {
  std::string name;
  std::string value;
};

struct InjectedContainer {
  Container container;
  std::vector<Variable> added{};
  /// The container's own entries for the profile's other variables.
  std::vector<Json> kept{};
};

struct Plan {
  /// The main containers come first. A pod without the label has none.
  std::vector<InjectedContainer> containers{};
  Notes notes{};
  /// Fields that are added to the pod's spec.
  TextMap spec{};
};

/// Throws a Refusal if the pod cannot be given ranks, and whatever a look-up throws.
Plan plan_injection(const Pod& pod, const Profiles& profiles, const Lookup& lookup);

}  // namespace polydra::controller::rank_injection
