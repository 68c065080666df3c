#include "core/claims/store/plugin_checkpoint.hpp"

#include "core/base/error.hpp"
#include "core/base/formats/base64.hpp"
#include "core/base/json.hpp"
#include "core/base/names.hpp"

namespace polydra::core {

std::optional<std::vector<PluginGrant>> parse_plugin_checkpoint(std::string_view content) {
  Json checkpoint;
  try {
    checkpoint = parse_json(content, "the checkpoint");
  } catch (const Error&) {
    return std::nullopt;
  }
  const auto& data = member(checkpoint, "Data");
  const auto& entries = member(data, "PodDeviceEntries");
  if (!data.contains("PodDeviceEntries") || !(entries.is_null() || entries.is_array())) {
    return std::nullopt;
  }
  std::vector<PluginGrant> grants;
  for (const auto& entry : entries) {
    PluginGrant grant{text_of(entry, "PodUID"),
                      text_of(entry, "ResourceName"),
                      {},
                      from_base64(text_of(entry, "AllocResp")).value_or("")};
    for (const auto& numa_node : members_of(entry, "DeviceIDs")) {
      for (auto& id : texts_of(member(entry, "DeviceIDs"), numa_node.first)) {
        grant.devices.insert(std::move(id));
      }
    }
    if (!is_holder_id(grant.pod_uid) || grant.devices.empty()) return std::nullopt;
    grants.push_back(std::move(grant));
  }
  return grants;
}

std::optional<std::vector<PluginGrant>> read_plugin_checkpoint(const KubernetesConfig& config) {
  try {
    return parse_plugin_checkpoint(
        read_required_file(config.device_plugins_dir / "kubelet_internal_checkpoint", 64 * mib));
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool plugin_pod_is_gone(const Record& record, const KubernetesConfig& config) {
  // A wrong or former root of the kubelet's has no pods either, and plugins register regardless.
  if (!is_served(config.kubelet_dir / "pod-resources/kubelet.sock")) return false;
  const auto pods_dir = config.kubelet_dir / "pods";
  auto pods = record.pods;
  if (pods.empty()) {
    const auto grants = read_plugin_checkpoint(config);
    if (!grants) return false;
    for (const auto& grant : *grants) {
      for (const auto& device : record.devices) {
        if (grant.devices.contains(device.name)) pods.push_back(grant.pod_uid);
      }
    }
  }
  std::error_code doubt;
  return fs::is_directory(pods_dir, doubt) &&
         std::none_of(pods.begin(), pods.end(),
                      [&](const auto& uid) { return fs::exists(pods_dir / uid, doubt) || doubt; });
}

}  // namespace polydra::core
