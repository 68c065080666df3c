#pragma once

#include "core/http/server.hpp"
#include "core/status/metrics.hpp"

namespace polydra::core {

struct StatusSources {
  std::function<Readiness()> readiness;
  std::function<NodeReport()> report;
  Statistics& statistics;
  /// Why the agent should be restarted. /healthz fails while there is any.
  std::function<std::vector<std::string>()> liveness_problems;
};

/// Throws if the TLS or authentication settings would keep a StatusServer from starting.
void check_metrics_security(const Config& config);

/// /healthz, which speaks for the agent alone; /readyz, whose body says what is wrong; /metrics;
/// and the status page.
class StatusServer : public HttpServer {
 public:
  /// Throws if it cannot listen on metrics.listen, and as check_metrics_security does.
  StatusServer(const Config& config, const StatusSources& sources);
};

}  // namespace polydra::core
