// What wiring gives a pod. The webhook applies it, and `explain` prints it.
#pragma once

#include "controller/wiring/pod.hpp"
#include "controller/wiring/profile.hpp"

namespace polydra::controller::wiring {

struct Variable {
  std::string name;
  std::string value;
};

struct WiredContainer {
  Container container;
  std::vector<Variable> added{};
  /// The container's own entries for the profile's other variables.
  std::vector<Json> kept{};
};

struct Plan {
  /// The main ones first. None for a pod without the label.
  std::vector<WiredContainer> containers{};
  Notes notes{};
};

/// Throws a Refusal if the pod cannot be wired, and whatever a look-up throws.
Plan plan_wiring(const Pod& pod, const Profiles& profiles, const Lookup& lookup);

}  // namespace polydra::controller::wiring
