#pragma once

#include "core/base/degradation.hpp"
#include "core/devices/cluster/event_recorder.hpp"
#include "core/status/user_tracker.hpp"

namespace polydra::core {

/// Reports the health of devices to their users, in the pod's Events and the claim's status.
/// It runs a second after a prepare, which never waits for it.
class ClaimStatusUpdater {
 public:
  ClaimStatusUpdater(const DriverView& driver, EventRecorder& events);

  /// Only the leader is active.
  void set_active(bool active);
  void wake();

 private:
  TimePoint step(const std::stop_token& stop);
  [[nodiscard]] std::vector<Record> inherited_among(const std::vector<Record>& records) const;
  [[nodiscard]] Health health_at_start(const std::string& device) const;
  [[nodiscard]] std::set<std::string> doubted_among(const std::vector<Record>& inherited) const;
  void restore_reported_health(const std::vector<Record>& inherited);
  void record_pod_events(const Snapshot& snapshot, const std::vector<Record>& records);
  void update_claims(const Snapshot& snapshot, const std::vector<Record>& records,
                     const std::stop_token& stop);

  const DriverView driver_;
  EventRecorder& events_;
  std::atomic<bool> active_ = false;

  const fs::file_time_type started_ = fs::file_time_type::clock::now();

  // Only the worker uses these.
  /// The health that the previous agent stored, and so had reported. Null once it is in
  /// `reported_`.
  std::shared_ptr<const Snapshot> at_start_;
  UserTracker users_;
  /// What each pod was last told of each device, by namespace, pod and device.
  std::map<std::array<std::string, 3>, Health> reported_;
  /// By claim UID.
  std::map<std::string, std::vector<DeviceStatus>> written_;
  Degradation not_updated_{"the updating of claim status and pod Events for " +
                           driver_.context.driver};
  Worker worker_;
};

}  // namespace polydra::core
