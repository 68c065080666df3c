#pragma once

#include <condition_variable>
#include <functional>
#include <memory>

#include "core/base/clock.hpp"
#include "core/base/degradation.hpp"
#include "core/base/worker.hpp"
#include "core/devices/inventory/snapshot.hpp"
#include "core/model/device.hpp"

namespace polydra::core {

/// Debounces one device's health. Worse health applies at once, and better health only after a
/// delay that doubles with each relapse. A flapping device thus stays tainted, without API writes.
class HealthDamper {
 public:
  /// Moves `shown` towards `reported`. Returns when to call again, or `never` if they now match.
  TimePoint update(HealthReport& shown, const HealthReport& reported, TimePoint now);

 private:
  Duration recovery_delay_ = 250ms;
  TimePoint better_since_ = never;
  TimePoint recovered_at_ = never;
};

/// Owns one driver's knowledge of its devices, and hands out snapshots. It is thread-safe.
/// It is stored in the background, so that no disk can keep a change of health from being
/// published.
class Inventory {
 public:
  /// Called for each new snapshot, in order. Must not call back into the inventory's mutators.
  using Listener = std::function<void(const Snapshot& before, const Snapshot& now)>;

  Inventory(DriverFiles files, Duration unknown_grace, Listener listener);

  std::shared_ptr<const Snapshot> snapshot();
  /// The first snapshot other than `seen`; or `seen` itself, at the deadline or on a stop.
  std::shared_ptr<const Snapshot> next(const std::shared_ptr<const Snapshot>& seen,
                                       TimePoint deadline, const std::stop_token& stop);

  /// The devices that this scan shows to be gone, or worse than the last one did.
  std::vector<Device> worsened_by(const Scan& scan);
  /// Takes a validated scan, except for what it says of the hardware ids in `ignored`.
  void apply(Scan scan, const std::set<std::string>& ignored, const TextMap& held,
             bool exclusion_breaks_set = false);

  void offer(std::set<std::string> excluded);
  void withdraw();
  /// `named` has only the devices that were named in a cordon.
  void set_cordons(Cordons named);
  void backend_down(const std::string& reason);
  /// Makes the devices of a backend that is down unknown at once.
  void end_grace();
  /// By device name, why no one can have it yet although it may be healthy.
  void block(TextMap reasons);

  /// Acts on the passing of time and on others' changes to the file. Returns when it is next due.
  TimePoint tick();
  /// Waits until what has changed is stored. After that, only a mutator calls the listener.
  void finish_storing() { storing_.finish(); }

 private:
  TimePoint update(const std::function<void()>& change);
  bool has_new_devices(const Scan& scan);
  void merge(Scan scan, const std::set<std::string>& ignored, const TextMap& held);
  TimePoint settle_health();
  void publish_snapshot();

  void load_and_store();
  void take_stored_changes();
  void store();

  const DriverFiles files_;
  const Duration unknown_grace_;
  const Listener listener_;

  std::mutex mutex_;
  /// The snapshot before the backend's absence, blocks and overlaps are taken into account.
  Snapshot own_;
  HealthReports reported_;
  std::vector<std::string> configured_away_;
  std::map<std::string, HealthDamper> dampers_;
  TimePoint unknown_from_;
  std::string down_reason_ = "the backend has not started";
  TextMap blocked_;
  KnownDevices stored_;
  std::optional<FileStamp> stored_stamp_;

  /// Apart from the rest, so that a listener can read the snapshot.
  std::mutex snapshot_mutex_;
  std::condition_variable_any replaced_;
  std::shared_ptr<const Snapshot> snapshot_;

  Degradation unstored_{"the storing of device names and health"};
  BackgroundJob storing_{[this] { load_and_store(); }};
};

}  // namespace polydra::core
