// Where the API server is, and where the credentials for it are to be found.
#pragma once

#include <optional>

#include "core/base/files.hpp"
#include "core/base/process.hpp"

namespace polydra::core {

/// Given inline, or in a file that may be replaced at any time.
struct Secret {
  std::string data{};
  fs::path file{};
  [[nodiscard]] bool empty() const { return data.empty() && file.empty(); }
};

struct ExecPlugin {
  Command command{};
  std::string api_version{};
  bool wants_cluster_info = false;
  std::string install_hint{};
  /// The cluster's extension for exec plugins, as JSON. Empty if it has none.
  std::string cluster_config{};
};

struct ClusterAccess {
  std::string server{};
  std::string tls_server_name{};
  std::string proxy_url{};
  bool skip_tls_verify = false;
  Secret authority{};
  Secret token{};
  Secret certificate{};
  Secret key{};
  std::optional<ExecPlugin> exec{};
};

struct KubeconfigFile {
  fs::path path;
  std::string content;
};

inline constexpr std::size_t max_kubeconfig_size = mib;

/// The current context's cluster and user. Where files name the same thing, the first wins.
ClusterAccess parse_kubeconfigs(const std::vector<KubeconfigFile>& files);

/// From the files, or from the pod's service account if there are none.
ClusterAccess find_cluster_access(const std::vector<fs::path>& kubeconfigs);

}  // namespace polydra::core
