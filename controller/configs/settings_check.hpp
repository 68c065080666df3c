#pragma once

#include <stop_token>

#include "controller/configs/agent_spec.hpp"

namespace polydra::controller {

/// Has the `polydra` beside this program check a config's settings, since only a backend knows its
/// own. Without one, nothing is checked. For one thread.
class SettingsCheck {
 public:
  /// Throws InvalidSpec. Backends that the agent may get from elsewhere are left out.
  void require_valid(const AgentSpec& agent, const std::stop_token& stop);

 private:
  /// By the file that was checked; empty if it passed.
  TextMap verdicts_;
};

}  // namespace polydra::controller
