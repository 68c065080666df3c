// What the slices' annotations say of each node's devices.
#pragma once

#include "controller/kubectl/session.hpp"
#include "core/kube/device_states.hpp"

namespace polydra::controller::kubectl {

/// By driver.
using PublishedStates = std::map<std::string, std::vector<core::DeviceState>>;

/// By node; with `node`, only that node's. A cluster without DRA has none.
std::map<std::string, PublishedStates> list_published_states(Session& session,
                                                             const std::string& node = "");

}  // namespace polydra::controller::kubectl
