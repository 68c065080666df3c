#include "core/claims/store/kubelet_checkpoints.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/formats/base64.hpp"
#include "core/base/json.hpp"
#include "core/base/names.hpp"
#include "core/claims/cdi/claim_specs.hpp"
#include "core/model/replicas.hpp"

namespace polydra::core {
namespace {

HeldDevice to_device(const Json& json, const std::string& uid) {
  const auto allocated = text_of(json, "DeviceName");
  HeldDevice device{allocated};
  for (const auto& id : texts_of(json, "CDIDeviceIDs")) {
    const auto ours = device_from_cdi_name(id.substr(id.find('=') + 1), uid);
    if (!ours || !stands_for(allocated, ours->name)) continue;
    device = *ours;
    if (allocated != device.name) device.replicas = {allocated};
  }
  for (const auto& request : texts_of(json, "RequestNames")) device.request = request;
  return device;
}

KubeletClaim to_claim(const Json& json, const std::string& driver) {
  KubeletClaim claim{
      {text_of(json, "ClaimUID"), text_of(json, "Namespace"), text_of(json, "ClaimName")}};
  claim.names_driver = member(json, "DriverState").contains(driver);
  for (const auto& entry : items_of(member(member(json, "DriverState"), driver), "Devices")) {
    auto device = to_device(entry, claim.ref.uid);
    for (auto& id : texts_of(entry, "CDIDeviceIDs")) claim.cdi_ids.insert(std::move(id));
    // Some kubelets list a device again for each repeated prepare.
    if (is_dns_label(device.name) && std::ranges::count(claim.devices, device) == 0) {
      claim.devices.push_back(std::move(device));
    }
  }
  return claim;
}

}  // namespace

std::optional<KubeletClaims> parse_kubelet_state(std::string_view content,
                                                 const std::string& driver) {
  Json data;
  try {
    data = parse_json(text_of(parse_json(content, "the checkpoint"), "Data"), "its data");
  } catch (const Error&) {
    return std::nullopt;
  }
  const auto& list = member(data, "ClaimInfoStateList");
  if (!data.contains("ClaimInfoStateList") || !(list.is_null() || list.is_array())) {
    return std::nullopt;
  }
  KubeletClaims claims;
  for (const auto& entry : list) {
    auto claim = to_claim(entry, driver);
    if (!is_holder_id(claim.ref.uid)) return std::nullopt;
    claims[claim.ref.uid] = claim;
  }
  return claims;
}

std::optional<KubeletClaims> read_kubelet_state(const fs::path& kubelet_dir,
                                                const std::string& driver) {
  try {
    return parse_kubelet_state(read_required_file(kubelet_state_file(kubelet_dir), 64 * mib),
                               driver);
  } catch (const Error&) {
    return std::nullopt;
  }
}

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

std::map<std::string, std::vector<std::string>> read_registered_devices(
    const KubernetesConfig& config) {
  const auto file = config.device_plugins_dir / "kubelet_internal_checkpoint";
  const auto checkpoint = parse_json(read_file(file, 64 * mib).value_or("{}"), file.native());
  const auto& registered = member(member(checkpoint, "Data"), "RegisteredDevices");
  std::map<std::string, std::vector<std::string>> plugins;
  for (const auto& plugin : registered.items())
    plugins[plugin.key()] = texts_of(registered, plugin.key());
  return plugins;
}

bool plugin_pod_is_gone(const Record& record, const std::string& driver,
                        const KubernetesConfig& config) {
  // A wrong or former root of the kubelet's has no pods either, and plugins register regardless.
  if (!is_served(config.kubelet_dir / "pod-resources/kubelet.sock")) return false;
  const auto pods_dir = config.kubelet_dir / "pods";
  auto pods = record.pods;
  if (pods.empty()) {
    const auto grants = read_plugin_checkpoint(config);
    if (!grants) return false;
    for (const auto& grant : *grants) {
      const auto id =
          own_holder_id(Mode::device_plugin, driver, {grant.devices.begin(), grant.devices.end()});
      if (id == record.claim.uid || holds_any(record, grant.devices)) pods.push_back(grant.pod_uid);
    }
  }
  std::error_code doubt;
  return fs::is_directory(pods_dir, doubt) && std::ranges::none_of(pods, [&](const auto& uid) {
           return fs::exists(pods_dir / uid, doubt) || doubt;
         });
}

}  // namespace polydra::core
