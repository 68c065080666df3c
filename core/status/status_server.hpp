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

struct Readiness {
  std::vector<std::string> problems{};
  /// Worth showing, but no reason to be unready.
  std::vector<std::string> notes{};
};

/// /healthz, which speaks for the agent alone; /readyz, whose body says what is wrong; and
/// /metrics.
class StatusServer {
 public:
  StatusServer(const Endpoint& endpoint, const std::function<Readiness()>& readiness,
               const std::function<std::vector<DeviceStatus>()>& devices);
  ~StatusServer();

 private:
  std::unique_ptr<httplib::Server> server_;
  std::atomic<bool> ended_ = false;
  std::jthread thread_;
};

}  // namespace polydra::core
