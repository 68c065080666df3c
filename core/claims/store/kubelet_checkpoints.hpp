// The kubelet's own checkpoints, which the agent only ever reads. This first one has the claims
// that its pods use.
#pragma once

#include "core/base/files.hpp"
#include "core/claims/store/record.hpp"
#include "core/model/claim.hpp"
#include "core/model/claim_devices.hpp"
#include "core/model/settings/config.hpp"

namespace polydra::core {

struct KubeletClaim {
  ClaimRef ref;
  /// Of one driver, and only once a prepare has been answered.
  std::vector<HeldDevice> devices{};
  /// All of theirs, whichever driver of that name gave them.
  std::set<std::string> cdi_ids{};
  /// Whether the kubelet will ask that driver to unprepare it, as it does after a failed prepare.
  bool names_driver = false;
};

/// By UID.
using KubeletClaims = std::map<std::string, KubeletClaim>;

inline bool lists_devices(const KubeletClaims& claims, const std::string& uid) {
  return claims.contains(uid) && !claims.at(uid).devices.empty();
}

inline fs::path kubelet_state_file(const fs::path& kubelet_dir) {
  return kubelet_dir / "dra_manager_state";
}

/// Returns nothing if the content is in any way unexpected, since absence from it lets devices go.
std::optional<KubeletClaims> parse_kubelet_state(std::string_view content,
                                                 const std::string& driver);

std::optional<KubeletClaims> read_kubelet_state(const fs::path& kubelet_dir,
                                                const std::string& driver);

// The kubelet's own checkpoint of what device plugins have given its pods. Only ever read.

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

/// The ids that device plugins have registered, by resource. The kubelet keeps those of a plugin
/// for five minutes after it has stopped.
std::map<std::string, std::vector<std::string>> read_registered_devices(
    const KubernetesConfig& config);

/// Whether the kubelet has certainly removed the pod of a device plugin's record.
bool plugin_pod_is_gone(const Record& record, const std::string& driver,
                        const KubernetesConfig& config);

}  // namespace polydra::core
