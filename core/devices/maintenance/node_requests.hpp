#pragma once

#include <thread>

#include "core/base/degradation.hpp"
#include "core/base/guarded.hpp"
#include "core/devices/cluster/cluster.hpp"
#include "core/kube/maintenance.hpp"

namespace polydra::core {

/// The maintenance requests on this Node. It is watched, or polled if RBAC allows no more.
class NodeRequests {
 public:
  /// Without a cluster there are none.
  explicit NodeRequests(Cluster* cluster) : cluster_(cluster) {}
  ~NodeRequests() { stop(); }

  void start(std::function<void()> on_change);
  /// Nothing is read before this is called, so that a node without devices makes no request. For
  /// any thread, also before start.
  void want();
  void stop();

  [[nodiscard]] std::vector<MaintenanceRequest> get() const { return requests_.get(); }

 private:
  TimePoint step(const std::stop_token& stop);
  [[nodiscard]] std::string path() const;
  bool may_watch(const CallContext& call);
  void watch(const std::stop_token& stop);
  void take(const TextMap& annotations);

  Cluster* const cluster_;
  std::function<void()> on_change_;
  std::atomic<bool> wanted_ = false;
  Guarded<std::vector<MaintenanceRequest>> requests_;

  // The worker uses these until it starts the watch, which then has them.
  TimePoint review_at_{};
  log::WarningDeduper problems_;

  Degradation unread_{"the reading of maintenance requests"};
  std::jthread watch_;
  Worker worker_;
};

}  // namespace polydra::core
