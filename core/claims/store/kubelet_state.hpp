// The kubelet's own checkpoint of the claims that its pods use. Only ever read.
#pragma once

#include "core/base/files.hpp"
#include "core/model/claim.hpp"
#include "core/model/claim_devices.hpp"

namespace polydra::core {

struct KubeletClaim {
  ClaimRef ref;
  /// Of one driver, and only once a prepare has been answered.
  std::vector<HeldDevice> devices{};
  /// All of theirs, whichever driver of that name gave them.
  std::set<std::string> cdi_ids{};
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

}  // namespace polydra::core
