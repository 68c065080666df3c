#pragma once

#include "core/devices/cluster/cluster.hpp"
#include "core/model/settings/config.hpp"
#include "core/status/statistics.hpp"

namespace polydra::core {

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
