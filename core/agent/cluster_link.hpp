#pragma once

#include "core/config/config.hpp"
#include "core/kube/cluster.hpp"
#include "core/status/statistics.hpp"

namespace polydra::core {

/// A device plugin can do without, and then lacks only Events, node labels and pods' addresses.
inline bool uses_api_server(const Config& config) {
  return config.mode == Mode::dra ||
         (config.mode == Mode::device_plugin && (!config.kubernetes.kubeconfigs.empty() ||
                                                 environment_variable("KUBERNETES_SERVICE_HOST")));
}

struct ClusterLink {
  ClusterLink(const Config& config, Statistics& statistics)
      : api(find_cluster_access(config.kubernetes.kubeconfigs),
            {config.kubernetes.api_qps, config.kubernetes.api_burst},
            [&](const Request& request, long status) {
              statistics.count_request(request.method, request.path, status);
            }),
        cluster(api, config.node_name) {}

  ApiClient api;
  Cluster cluster;
};

}  // namespace polydra::core
