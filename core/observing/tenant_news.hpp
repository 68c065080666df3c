#pragma once

#include "core/kube/event_recorder.hpp"
#include "core/observing/subject.hpp"

namespace polydra::core {

/// Tells those who hold devices how they are: in their pod's Events, and in their claim's status.
/// Well after the prepare, which never waits for this.
class TenantNews {
 public:
  TenantNews(const Subject& subject, EventRecorder& events);

  /// Only one agent at a time.
  void set_active(bool active);
  void wake() { worker_.wake(); }

 private:
  TimePoint step(const std::stop_token& stop);
  void tell_pods(const Snapshot& snapshot, const std::vector<Record>& records);
  void update_claims(const Snapshot& snapshot, const std::vector<Record>& records,
                     const std::stop_token& stop);

  const Subject subject_;
  EventRecorder& events_;
  std::atomic<bool> active_ = false;

  // Only the worker's.
  /// What each pod was last told of each device, by namespace, pod and device.
  std::map<std::array<std::string, 3>, Health> told_;
  /// By claim UID.
  std::map<std::string, std::vector<DeviceStatus>> written_;
  Worker worker_;
};

}  // namespace polydra::core
