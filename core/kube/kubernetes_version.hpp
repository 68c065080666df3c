#pragma once

#include <array>
#include <optional>
#include <string>

namespace polydra::core {

/// Major, minor and patch, which compare in that order.
using KubernetesVersion = std::array<int, 3>;

/// From a gitVersion such as "v1.36.1-gke.200". A pre-release counts as its release.
std::optional<KubernetesVersion> parse_kubernetes_version(const std::string& text);

/// Such as "1.36.1".
std::string version_text(const KubernetesVersion& version);

}  // namespace polydra::core
