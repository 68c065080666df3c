// Tables of a rollout's transitions.
#pragma once

#include "unit/controller/rollouts/fake_fleet.hpp"

namespace polydra::controller {

using F = FakeFleet&;

/// The two states are as FakeFleet::state gives them.
struct Transition {
  const char* name;
  int nodes;
  void (*setup)(F);
  const char* before;
  void (*input)(F);
  const char* after;
  /// A part of an Event or of a status along the way.
  const char* message = "";
};

inline void check_transitions(const std::vector<Transition>& table) {
  for (const auto& one : table) {
    DYNAMIC_SECTION(one.name) {
      FakeFleet fleet(one.nodes);
      one.setup(fleet);
      REQUIRE(fleet.state() == one.before);
      one.input(fleet);
      CHECK(fleet.state() == one.after);
      CHECK_THAT(fleet.messages, Catch::Matchers::ContainsSubstring(one.message));
    }
  }
}

}  // namespace polydra::controller
