#pragma once

#include "core/base/clock.hpp"
#include "core/base/worker.hpp"
#include "core/devices/cluster/cluster.hpp"
#include "core/devices/driver_context.hpp"
#include "core/devices/inventory/inventory.hpp"
#include "core/devices/publish/desired_slices.hpp"
#include "core/devices/publish/slice_changes.hpp"
#include "core/kube/watch.hpp"

namespace polydra::core {

/// Keeps one driver's ResourceSlices equal to its inventory, writing only what differs.
class Publisher {
 public:
  struct Sources {
    /// No slice is created unless the kubelet could prepare its devices: a pod that is bound sooner
    /// fails, and is retried only a minute later. Changes that need no new slice are made anyway,
    /// so that a restart rewrites nothing and a fault is still published.
    std::function<bool()> is_registered;
    /// It must neither wait nor throw.
    std::function<Holdings()> holdings;
  };

  Publisher(PoolSpec pool, Inventory& inventory, Cluster& cluster, Sources sources);
  ~Publisher() { stop(); }

  /// Only one agent at a time may publish a pool. One that stands by checks only that it could, so
  /// that an upgrade does not trade a working agent for one that the API server refuses.
  void set_role(Role role);
  void wake() { worker_.wake(); }
  void stop();

  /// Why the API does not show the inventory, if it does not.
  std::optional<std::string> problem();

 private:
  TimePoint step(const std::stop_token& stop);
  /// Returns false if it has to wait for the kubelet.
  bool reconcile(const Snapshot& snapshot, const CallContext& call);
  void learn_features(const Snapshot& snapshot, const CallContext& call);
  void take_watch_events(const std::stop_token& stop);
  void keep_watching(bool wanted);
  void write(const Slice& slice, const CallContext& call);
  void set_problem(std::optional<std::string> problem);

  const PoolSpec pool_;
  Inventory& inventory_;
  Cluster& cluster_;
  const Sources sources_;
  std::atomic<Role> role_ = Role::none;

  // Only the worker uses these.
  /// What we sent, not what came back, so that a server that alters slices causes no loop.
  std::optional<Slices> actual_;
  /// "uid/resourceVersion" of our writes and "uid/" of our deletions, until the watch shows them.
  std::set<std::string> own_changes_;
  std::optional<Features> features_;
  TimePoint version_check_due_ = never;
  bool waits_for_claims_ = false;
  /// Until then, no slice is written only because the reason for a device's health has changed.
  TimePoint reasons_due_;
  bool has_stale_reasons_ = false;
  std::int64_t last_generation_ = 0;
  std::string node_uid_;
  Backoff conflict_retry_{2ms, 1s};
  TimePoint last_conflict_{};
  std::set<std::string> logged_warnings_;

  std::mutex mutex_;
  std::vector<WatchEvent> events_;
  bool missed_events_ = false;
  std::optional<std::string> problem_ = "its devices are not published yet";

  Worker worker_;
  std::jthread watch_;
};

}  // namespace polydra::core
