#pragma once

#include "core/agent/drivers.hpp"
#include "core/devices/maintenance/node_requests.hpp"

namespace polydra::core {

/// Carries out the requests to cordon, uncordon and reset that are on this Node, one at a time, and
/// answers each with an Event. Of two agents that overlap, the first to see a request takes it.
class Maintenance {
 public:
  /// `after_reset` has the backends scan again.
  Maintenance(const Config& config, const NodeRequests& requests, Drivers& drivers,
              EventRecorder& events, std::function<void()> after_reset);

  /// For any thread, when the requests have changed.
  void wake() { worker_.wake(); }
  void start();
  /// Waits for a reset that is in progress, which needs the rest of the agent.
  void stop() { worker_.stop(); }

 private:
  TimePoint step(const std::stop_token& stop);
  /// A request that an agent has taken before only gets its stored answer, if it has one yet.
  std::optional<MaintenanceAnswer> carry_out(const MaintenanceRequest& request,
                                             const std::vector<MaintenanceRequest>& on_node);
  MaintenanceAnswer reset_and_store_answer(const MaintenanceRequest& request);
  MaintenanceAnswer reset(const MaintenanceRequest& request);
  void add_holders(MaintenanceAnswer& answer, Driver& driver) const;

  const Config& config_;
  const NodeRequests& requests_;
  Drivers& drivers_;
  EventRecorder& events_;
  const std::function<void()> after_reset_;
  /// Only for the worker. It also has the requests that could not be stored as taken.
  std::set<std::string> seen_;
  Worker worker_;
};

}  // namespace polydra::core
