#pragma once

#include "core/http/page_server.hpp"
#include "core/status/metrics.hpp"

namespace polydra::core {

struct StatusSources {
  std::function<Readiness()> readiness;
  std::function<NodeReport()> report;
  const Statistics& statistics;
};

/// /healthz, which speaks for the agent alone; /readyz, whose body says what is wrong; /metrics;
/// and the status page.
class StatusServer : public PageServer {
 public:
  StatusServer(const Endpoint& endpoint, const StatusSources& sources);
};

}  // namespace polydra::core
