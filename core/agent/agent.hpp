#pragma once

#include "core/agent/backend_runner.hpp"
#include "core/status/status_server.hpp"

namespace polydra::core {

/// The whole of `polydra serve`: it runs from construction to destruction.
class Agent {
 public:
  /// Throws if the configuration is wrong. A backend, kubelet or API server that is away is not.
  explicit Agent(Config config);
  ~Agent();

 private:
  void start_backends();
  TimePoint scan(const std::stop_token& stop);
  BackendRunner& add_runner(const std::string& name);
  Readiness readiness();
  std::vector<DeviceStatus> devices();
  void shut_down();

  const Config config_;
  ApiClient api_;
  Cluster cluster_;
  EventRecorder events_;
  PathWatcher watcher_;
  Drivers drivers_;
  NodeLabels labels_;

  std::mutex mutex_;
  std::map<std::string, std::unique_ptr<BackendRunner>> runners_;
  std::map<std::string, std::optional<FileStamp>> scanned_;
  Worker scanner_;
  std::optional<StatusServer> status_server_;
};

}  // namespace polydra::core
