#pragma once

#include <functional>
#include <memory>
#include <thread>

#include "core/config/config.hpp"
#include "core/status/metrics.hpp"

namespace httplib {
class Server;
}

namespace polydra::core {

struct StatusSources {
  std::function<Readiness()> readiness;
  std::function<NodeReport()> report;
  const Statistics& statistics;
};

/// /healthz, which speaks for the agent alone; /readyz, whose body says what is wrong; /metrics;
/// and the status page.
class StatusServer {
 public:
  StatusServer(const Endpoint& endpoint, const StatusSources& sources);
  ~StatusServer();

 private:
  std::unique_ptr<httplib::Server> server_;
  std::atomic<bool> ended_ = false;
  std::jthread thread_;
};

}  // namespace polydra::core
