// The commands doctor and bundle. Each returns the exit status, or throws.
#pragma once

#include "controller/kubectl/session.hpp"

namespace polydra::controller::kubectl::diagnosis {

/// With an empty `node`, diagnoses every node on which the API shows an agent.
int diagnose_nodes(Session& session, const std::string& node, bool json);

/// With an empty `file`, writes to standard output.
int write_bundle(Session& session, const std::string& node, const std::string& file);

/// Returns the fields of the Node that `resource` names. Throws, with the nearest name, if there is
/// none.
Json require_node(Session& session, const Resource& resource, const std::string& node);

inline constexpr const char* no_agent_pod =
    "no pod on the node runs an agent, which may run as the systemd service";

}  // namespace polydra::controller::kubectl::diagnosis
