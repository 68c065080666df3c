// Which versions of Kubernetes and of its APIs a cluster has.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "core/kube/api_client.hpp"

namespace polydra::core {

/// Major, minor and patch, which compare in that order.
using KubernetesVersion = std::array<int, 3>;

/// From a gitVersion such as "v1.36.1-gke.200". A pre-release counts as its release.
std::optional<KubernetesVersion> parse_kubernetes_version(const std::string& text);

/// Such as "1.36.1".
std::string version_text(const KubernetesVersion& version);

inline constexpr std::string_view dra_group = "resource.k8s.io";
inline constexpr std::string_view dra_versions = "v1 v1beta2 v1beta1";

/// Returns nothing if the server refuses to tell, or names a version that cannot be parsed.
std::optional<KubernetesVersion> server_version(ApiClient& api, const CallContext& call);

/// Finds and caches the version in which the API server serves a resource. For any thread.
class Discovery {
 public:
  explicit Discovery(ApiClient& api) : api_(api) {}

  /// Returns the first of `versions`, which are separated by spaces, that has the resource. That no
  /// version has it is not cached, since an API may be added at any time.
  std::optional<std::string> version(std::string_view group, std::string_view versions,
                                     std::string_view plural, const CallContext& call);

  /// For when a request has shown that the cached version may be gone.
  void forget(std::string_view plural);

 private:
  ApiClient& api_;
  std::mutex mutex_;
  /// By the resource's plural name.
  std::map<std::string, std::string> versions_;
};

}  // namespace polydra::core
