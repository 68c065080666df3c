#pragma once

#include "controller/configs/agent_spec.hpp"

namespace polydra::controller {

/// Applies the spec's `hardened`, which only configs.defaults can supply: the CRD has no such
/// field, so a config cannot opt out. Throws InvalidSpec at a field that contradicts it.
void harden(const Json& spec, AgentSpec& agent);

}  // namespace polydra::controller
