#pragma once

#include <list>

#include "core/agent/backend_runner.hpp"
#include "core/agent/descriptor_check.hpp"
#include "core/agent/maintenance.hpp"
#include "core/devices/cluster/cluster.hpp"
#include "core/model/settings/config.hpp"
#include "core/status/metrics.hpp"
#include "core/status/report/exchange.hpp"
#include "core/status/status_server.hpp"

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

/// The whole of `polydra serve`: it runs from construction to destruction.
class Agent {
 public:
  enum class MetricsPort { optional, required };
  /// Throws if the configuration is wrong. A backend, kubelet or API server that is down is no
  /// error.
  explicit Agent(Config config, MetricsPort metrics_port = MetricsPort::optional);
  ~Agent();

  // Neither of these waits for a backend, the kubelet, the API server or the disk.
  Readiness readiness();
  NodeReport report();

  /// A device plugin runs on without its kubeconfig. Only a new Agent can use one that appears
  /// later.
  [[nodiscard]] bool lacks_api_server() const { return !link_ && uses_api_server(config_); }
  [[nodiscard]] bool lacks_metrics_port() const { return lacks_metrics_port_; }

 private:
  std::unique_ptr<ClusterLink> link_to_cluster();
  void start_backends(MetricsPort metrics_port);
  void watch(const std::stop_token& stop);
  void watch_for_rivals();
  void open_metrics_port(MetricsPort need);
  TimePoint follow_backend_files();
  void add_stalls(Readiness& readiness);
  void follow_link(const fs::path& file);
  BackendRunner& add_runner(const std::string& name);
  Cluster* cluster() { return link_ ? &link_->cluster : nullptr; }
  void scan_soon();
  void shut_down();

  const Config config_;
  Statistics statistics_;
  Degradation unlinked_{"the API server"};
  const std::unique_ptr<ClusterLink> link_;
  EventRecorder events_;
  PodResourcesCache pod_resources_;
  DescriptorCheck descriptors_;
  Degradation polling_{"inotify"};
  PathWatcher watcher_;
  NodeRequests requests_;
  Drivers drivers_;
  NodeLabels labels_;
  Maintenance maintenance_;
  std::jthread watching_;

  std::mutex mutex_;
  std::map<std::string, std::unique_ptr<BackendRunner>> runners_;
  std::map<std::string, std::optional<FileStamp>> backend_stamps_;
  std::set<fs::path> link_targets_;
  Worker backend_watch_;
  std::atomic<bool> lacks_metrics_port_ = false;
  Degradation port_closed_{"the metrics port"};
  std::optional<StatusServer> status_server_;
  std::list<ReportServer> report_servers_;
};

}  // namespace polydra::core
