// The DaemonSet and DeviceClasses of an AcceleratorConfig. A test checks that they equal the
// chart's.
#pragma once

#include "controller/configs/accelerator_config.hpp"
#include "controller/configs/agent_spec.hpp"

namespace polydra::controller {

/// A line for each value in the nested tables. Throws InvalidSpec at a key that cannot be one.
std::string to_toml(const Json& table);

/// The agent's config.toml, for the pod that agent_daemon_set describes.
std::string agent_toml(const AgentSpec& agent);

using core::KubernetesVersion;

std::string daemon_set_name(const AcceleratorConfig& config);

Json agent_daemon_set(const AcceleratorConfig& config, const AgentSpec& agent,
                      const std::string& namespace_name, KubernetesVersion version);

Json device_class(const ClassSpec& spec, const std::vector<Owner>& owners,
                  KubernetesVersion version);

}  // namespace polydra::controller
