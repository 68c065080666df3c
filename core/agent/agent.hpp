#pragma once

#include <list>

#include "core/agent/backend_runner.hpp"
#include "core/agent/cluster_link.hpp"
#include "core/report/exchange.hpp"
#include "core/status/status_server.hpp"

namespace polydra::core {

/// The whole of `polydra serve`: it runs from construction to destruction.
class Agent {
 public:
  /// Throws if the configuration is wrong. A backend, kubelet or API server that is away is not.
  explicit Agent(Config config);
  ~Agent();

  // Neither waits for a backend, the kubelet or the API server.
  Readiness readiness();
  NodeReport report();

 private:
  void start_backends();
  TimePoint scan(const std::stop_token& stop);
  void follow_link(const fs::path& file);
  BackendRunner& add_runner(const std::string& name);
  Cluster* cluster() { return link_ ? &link_->cluster : nullptr; }
  void shut_down();

  const Config config_;
  Statistics statistics_;
  const std::unique_ptr<ClusterLink> link_;
  EventRecorder events_;
  Assignments assignments_;
  PathWatcher watcher_;
  Drivers drivers_;
  NodeLabels labels_;

  std::mutex mutex_;
  std::map<std::string, std::unique_ptr<BackendRunner>> runners_;
  std::map<std::string, std::optional<FileStamp>> scanned_;
  std::set<fs::path> link_targets_;
  Worker scanner_;
  std::optional<StatusServer> status_server_;
  std::list<ReportServer> report_servers_;
};

}  // namespace polydra::core
