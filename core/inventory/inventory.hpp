#pragma once

#include <condition_variable>
#include <functional>
#include <memory>

#include "core/inventory/health_damper.hpp"
#include "core/inventory/snapshot.hpp"
#include "core/util/log.hpp"

namespace polydra::core {

/// Owns one driver's knowledge of its devices, stores it, and hands out snapshots. For any thread.
class Inventory {
 public:
  /// Called for each new snapshot, in order. Must not call back into the inventory's mutators.
  using Listener = std::function<void(const Snapshot& before, const Snapshot& now)>;

  Inventory(DriverFiles files, Duration unknown_grace, Listener listener);

  std::shared_ptr<const Snapshot> snapshot();
  /// The first snapshot other than `seen`; or `seen` itself, at the deadline or on a stop.
  std::shared_ptr<const Snapshot> next(const std::shared_ptr<const Snapshot>& seen,
                                       TimePoint deadline, const std::stop_token& stop);

  /// The devices that this survey shows to be gone, or worse than the last one did.
  std::vector<Device> worsened_by(const Survey& survey);
  /// Takes a validated survey, except for what it says of the hardware ids in `ignored`.
  void apply(Survey survey, const std::set<std::string>& ignored, const TextMap& held,
             bool exclusion_breaks_set = false);

  void offer(std::set<std::string> excluded);
  void withdraw();
  void backend_down(const std::string& reason);
  /// By device name, why no one can have it yet although it may be healthy.
  void block(TextMap reasons);

  /// Acts on the passing of time and on others' changes to the file. Returns when it is next due.
  TimePoint tick();

 private:
  TimePoint update(const std::function<void()>& change);
  void take_stored_changes();
  TimePoint settle_health();
  void store();
  void publish_snapshot();

  const DriverFiles files_;
  const Duration unknown_grace_;
  const Listener listener_;

  std::mutex mutex_;
  /// The snapshot before the backend's absence, blocks and overlaps are taken into account.
  Snapshot own_;
  HealthReports reported_;
  std::map<std::string, HealthDamper> dampers_;
  TimePoint unknown_from_;
  std::string down_reason_ = "the backend has not started";
  TextMap blocked_;
  KnownDevices stored_;
  std::optional<FileStamp> stored_stamp_;
  log::Complaints complaints_;

  /// Apart from the rest, so that readers never wait for the disk.
  std::mutex snapshot_mutex_;
  std::condition_variable_any replaced_;
  std::shared_ptr<const Snapshot> snapshot_;
};

}  // namespace polydra::core
