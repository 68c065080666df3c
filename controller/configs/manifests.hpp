// The objects that a config stands for. They are the chart's, and a test holds the two together.
#pragma once

#include "controller/configs/accelerator_config.hpp"
#include "controller/configs/agent_spec.hpp"

namespace polydra::controller {

/// The 34 of Kubernetes 1.34.
enum class MinorVersion : std::int64_t {};

std::string daemon_set_name(const AcceleratorConfig& config);

Json agent_daemon_set(const AcceleratorConfig& config, const AgentSpec& agent,
                      const std::string& namespace_name, MinorVersion version);

Json device_class(const ClassSpec& spec, const std::vector<Owner>& owners, MinorVersion version);

}  // namespace polydra::controller
