#pragma once

#include "controller/configs/accelerator_config.hpp"
#include "controller/configs/agent_spec.hpp"
#include "controller/configs/coverage.hpp"

namespace polydra::controller {

/// Each is empty if there is no such problem.
struct ConfigProblems {
  std::string invalid{};
  std::string collision{};
  /// Why an API request failed. It will be retried.
  std::string failure{};
  /// This one is only a warning.
  std::string ignored_settings{};

  [[nodiscard]] bool any() const { return !(invalid + collision + failure).empty(); }
};

/// Names the settings that the chart lists in the defaults' notInherited, and that the config does
/// not give itself. Empty if there are none.
std::string ignored_settings_of(const AcceleratorConfig& config, const AgentSpec& agent,
                                const Json& defaults);

/// The fields of the status that describe the agents. `agents` may be null; `applied` is the
/// generation that it has once the cache has caught up.
Json agent_status(const AcceleratorConfig& config, const ConfigProblems& problems,
                  const AgentSet* agents, std::int64_t applied);

}  // namespace polydra::controller
