#pragma once

#include <thread>

#include "core/base/degradation.hpp"
#include "core/base/files.hpp"
#include "core/base/guarded.hpp"
#include "core/devices/cluster/cluster.hpp"
#include "core/kube/maintenance.hpp"

namespace polydra::core {

/// The maintenance requests on this Node, and its rollout. The Node is watched, or polled if RBAC
/// allows no more.
class NodeRequests {
 public:
  /// Without a cluster there are none.
  NodeRequests(Cluster* cluster, const fs::path& state_dir);
  ~NodeRequests() { stop(); }

  void start(std::function<void()> on_change);
  /// Nothing is read before this is called, so that a node without devices makes no request. For
  /// any thread, also before start.
  void want();
  void stop();

  [[nodiscard]] std::vector<MaintenanceRequest> get() const { return requests_.get(); }
  /// As driver_being_replaced. Until the Node has been read, it is what an agent has last seen.
  [[nodiscard]] std::string driver_in_rollout() const { return driver_in_rollout_.get(); }
  /// True for a moment after the start, since a rollout may have begun while no agent ran.
  [[nodiscard]] bool is_about_to_be_read() const {
    return wanted_ && Clock::now() < first_read_due_.load();
  }

 private:
  TimePoint step(const std::stop_token& stop);
  [[nodiscard]] std::string path() const;
  bool may_watch(const CallContext& call);
  void watch(const std::stop_token& stop);
  void take(const TextMap& annotations);
  void store_rollout(const std::string& driver) const;

  Cluster* const cluster_;
  const fs::path rollout_file_;
  std::function<void()> on_change_;
  std::atomic<bool> wanted_ = false;
  Guarded<std::vector<MaintenanceRequest>> requests_;
  Guarded<std::string> driver_in_rollout_;
  std::atomic<TimePoint> first_read_due_{};

  // The worker uses these until it starts the watch, which then has them.
  TimePoint review_at_{};
  log::WarningDeduper problems_;

  Degradation unread_{"the reading of maintenance requests"};
  std::jthread watch_;
  Worker worker_;
};

}  // namespace polydra::core
