#pragma once

#include "controller/kubectl/session.hpp"

namespace polydra::controller::kubectl::fleet {

struct DevicesOptions {
  std::string node{};
  std::string node_selector{};
  bool unhealthy = false;
  bool cordoned = false;
  bool all = false;
  bool json = false;
};

/// `kubectl polydra devices`. Returns the exit status.
int show_devices(Session& session, const DevicesOptions& options);

}  // namespace polydra::controller::kubectl::fleet
