#pragma once

#include "core/base/degradation.hpp"
#include "core/devices/cluster/event_recorder.hpp"
#include "core/status/user_tracker.hpp"

namespace polydra::core {

/// Tells those who hold devices how they are: in their pod's Events, and in their claim's status.
/// Well after the prepare, which never waits for this.
class ClaimStatusUpdater {
 public:
  ClaimStatusUpdater(const DriverView& driver, EventRecorder& events);

  /// Only one agent at a time.
  void set_active(bool active);
  void wake();

 private:
  TimePoint step(const std::stop_token& stop);
  [[nodiscard]] std::vector<Record> inherited_among(const std::vector<Record>& records) const;
  [[nodiscard]] Health health_at_start(const std::string& device) const;
  [[nodiscard]] std::set<std::string> doubted_among(const std::vector<Record>& inherited) const;
  void recall_what_was_told(const std::vector<Record>& inherited);
  void tell_pods(const Snapshot& snapshot, const std::vector<Record>& records);
  void update_claims(const Snapshot& snapshot, const std::vector<Record>& records,
                     const std::stop_token& stop);

  const DriverView driver_;
  EventRecorder& events_;
  std::atomic<bool> active_ = false;

  const fs::file_time_type started_ = fs::file_time_type::clock::now();

  // Only the worker's.
  /// As the last agent stored it, and so told the pods. Null once that is in `told_`.
  std::shared_ptr<const Snapshot> at_start_;
  UserTracker users_;
  /// What each pod was last told of each device, by namespace, pod and device.
  std::map<std::array<std::string, 3>, Health> told_;
  /// By claim UID.
  std::map<std::string, std::vector<DeviceStatus>> written_;
  Degradation untold_{"the updating of claim status and pod Events for " + driver_.context.driver};
  Worker worker_;
};

}  // namespace polydra::core
