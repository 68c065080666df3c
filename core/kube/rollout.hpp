// What a node's agent reads of a rollout. The controller keeps its progress in an annotation of the
// Node, and an installer cannot unload a kernel module while a backend has its devices open.
#pragma once

#include "core/base/clock.hpp"
#include "core/base/text.hpp"

namespace polydra::core {

inline constexpr const char* rollout_annotation = "polydra.dev/rollout";

/// How often an agent that may not watch its Node reads it, give or take a quarter.
inline constexpr auto node_poll_interval = 20s;
/// Within this time, even such an agent has seen a change and closed its backend.
inline constexpr auto time_to_close_backend = 2 * node_poll_interval;

/// The DRA driver whose kernel driver or firmware is being replaced, from the end of the drain
/// until the verification. Empty if there is none.
std::string driver_being_replaced(const TextMap& node_annotations);

}  // namespace polydra::core
