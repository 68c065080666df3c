#pragma once

#include "controller/configs/agent_spec.hpp"

namespace polydra::controller {

/// A line for each value in the nested tables. Throws InvalidSpec at a key that cannot be one.
std::string to_toml(const Json& table);

/// The agent's config.toml, for the pod that agent_daemon_set describes.
std::string agent_toml(const AgentSpec& agent);

}  // namespace polydra::controller
