#pragma once

#include <functional>
#include <mutex>

#include "core/base/background_job.hpp"
#include "core/base/error.hpp"
#include "core/base/guarded.hpp"
#include "core/base/locks.hpp"
#include "core/claims/store/ledger_lock.hpp"
#include "core/claims/store/record_files.hpp"
#include "core/claims/store/usage_index.hpp"
#include "core/model/state/layout.hpp"

namespace polydra::core {

class DeviceBusy : public Error {
 public:
  using Error::Error;
};

/// Of a record's devices, by name, those that other records hold too.
struct OtherHolders {
  std::set<std::string> sharing{};
  /// Not by right: one of the two was recovered or adopted, and is probably stale.
  std::set<std::string> contested{};
};

/// One driver's records, a file each. Any thread and any number of processes may use it at once:
/// every call takes a short lock, and first catches up with what other processes did.
class Ledger {
 public:
  Ledger(DriverFiles files, std::string boot_id);

  [[nodiscard]] const std::string& boot_id() const { return boot_id_; }

  std::optional<Record> find(const std::string& uid);
  std::vector<Record> all();
  std::vector<Record> select(const std::function<bool(const Record&)>& test);
  bool empty();
  /// Empty if there is no such record.
  fs::path file_of(const std::string& uid);
  OtherHolders other_holders(const Record& record, const CounterUses& counters);

  // For readers that must not be held up. While the ledger is locked or its disk is stalled, these
  // give what this process last knew.
  std::vector<Record> all_or_cached();
  /// The hardware id of each device that a record names, by that name.
  TextMap held_devices(Duration timeout);
  /// What has kept a call waiting for that long, if anything has. Never waits.
  std::optional<Stall> stall(Duration at_least = stall_threshold);

  /// Adds a new record, or throws DeviceBusy naming the holder.
  [[nodiscard]] PendingSync reserve(const Record& record, const CounterUses& counters);
  /// Adds or replaces a record durably, whatever else is held: it states a fact. So it counts in
  /// this process even if writing it throws. A record that has been released stays as it is.
  void put(const Record& record);
  /// In this boot. False if there is no such record, or it has been released.
  bool mark_prepared(const std::string& uid);
  /// False if there is no such record. Throws if its turn comes only after the deadline.
  bool mark_released(const std::string& uid, TimePoint deadline = never);
  /// Makes the record durable as it stands, if there is one.
  void sync(const std::string& uid);
  /// Makes a release durable if the disk allows, which spares `erase` its wait for the disk.
  void sync_release(const std::string& uid);
  /// A loss of power brings the record back at most as released.
  void erase(const std::string& uid, Reuse reuse = Reuse::yes);

  /// Rewrites the files that something other than an agent has damaged or deleted.
  void audit();

 private:
  struct Entry {
    Record record;
    /// The file's whole lines.
    std::string text;
    fs::path file{};
  };
  struct Stored;
  class Access;

  void catch_up();
  void catch_up_within(Duration timeout);
  void reload(bool keep_missing, const std::function<void()>& before_writing);
  Stored read_stored();
  void restore(Entry& entry, const Stored& stored, const std::function<void()>& before_writing);
  void remember(Entry entry);
  void forget(const std::string& uid);
  void append_phase(Access& access, Entry& entry, Phase phase);
  [[nodiscard]] DeviceBusy explain(const Conflict& conflict, const Record& wanted) const;

  const DriverFiles files_;
  const std::string boot_id_;
  LedgerLock lock_;
  /// Never held while waiting for anything. Changing `entries_` takes both; reading it, either.
  std::mutex entries_mutex_;
  std::map<std::string, Entry> entries_;
  /// By UID. Under `entries_mutex_`.
  std::set<std::string> durable_releases_;
  UsageIndex usage_;
  RecordFiles store_;
  /// What the lock file held when `entries_` was last current. Every change replaces it.
  std::optional<std::uint64_t> epoch_;
  Guarded<std::exception_ptr> catch_up_failure_;
  BackgroundJob catching_up_{[this] { catch_up(); }};
};

}  // namespace polydra::core
