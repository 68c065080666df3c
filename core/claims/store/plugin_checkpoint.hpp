// The kubelet's own checkpoint of what device plugins have given its pods. Only ever read.
#pragma once

#include "core/claims/store/record.hpp"
#include "core/model/settings/config.hpp"

namespace polydra::core {

/// One container's devices of one resource. It may outlast its pod.
struct PluginGrant {
  std::string pod_uid;
  std::string resource_name{};
  std::set<std::string> devices{};
  /// What the plugin answered, as protobuf. The kubelet applies it at each start of the container.
  std::string answer{};
};

/// Returns nothing if the content is in any way unexpected, since absence from it lets devices go.
std::optional<std::vector<PluginGrant>> parse_plugin_checkpoint(std::string_view content);
std::optional<std::vector<PluginGrant>> read_plugin_checkpoint(const KubernetesConfig& config);

/// Whether the kubelet has certainly removed the pod of a device plugin's record.
bool plugin_pod_is_gone(const Record& record, const KubernetesConfig& config);

}  // namespace polydra::core
