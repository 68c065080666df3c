#pragma once

#include <functional>
#include <mutex>

#include "core/base/error.hpp"
#include "core/base/guarded.hpp"
#include "core/base/worker.hpp"
#include "core/claims/store/ledger_lock.hpp"
#include "core/claims/store/record_files.hpp"
#include "core/claims/store/usage_index.hpp"

namespace polydra::core {

class DeviceBusy : public Error {
 public:
  using Error::Error;
};

/// The names of those of a record's devices that other records hold too.
struct OtherHolders {
  /// These are shared, as their backend allows.
  std::set<std::string> sharing{};
  /// These cannot be shared. One of the records was recovered or adopted, and is probably stale.
  std::set<std::string> contested{};
};

/// One driver's records of claims. Any thread and any number of processes may use it at once:
/// every call takes a short lock, and first catches up with what other processes did.
class Ledger {
 public:
  Ledger(DriverFiles files, std::string boot_id);

  [[nodiscard]] const std::string& boot_id() const { return boot_id_; }
  [[nodiscard]] fs::path file_of(const std::string& uid) const { return store_.path_of(uid); }

  std::optional<Record> find(const std::string& uid);
  std::vector<Record> all();
  std::vector<Record> select(const std::function<bool(const Record&)>& test);
  bool empty();
  OtherHolders other_holders(const Record& record, const CounterUses& counters);

  /// For readers that must not be held up. If the ledger is still locked or its disk stalled after
  /// the timeout, this returns what this process last knew.
  std::vector<Record> all_or_cached(Duration timeout = 100ms);
  /// What has kept a call waiting for that long, if anything has. Never waits.
  std::optional<Stall> stall(Duration at_least = stall_threshold);

  /// Adds a new record, or throws DeviceBusy naming the holder. The caller must `sync` the record
  /// before a backend acts on it; that is a separate step so that it holds no lock.
  void reserve(const Record& record, const CounterUses& counters);
  /// Adds or replaces a record durably, even if its devices are held: the claim is known to be in
  /// use. It therefore counts in this process even if writing fails. A released record is kept.
  void put(const Record& record);
  /// Notes this boot's id too. Returns false if there is no such record, or it has been released.
  bool mark_prepared(const std::string& uid);
  /// Returns false if there is no such record. Throws if the lock comes only after the deadline.
  bool mark_released(const std::string& uid, TimePoint deadline = never);
  /// Makes a new record durable: its content and its name.
  void sync(const std::string& uid);
  /// Makes a release durable if the disk allows. Otherwise `erase` syncs, or says why it cannot.
  void sync_release(const std::string& uid);
  /// A loss of power can bring the record back, but only as released.
  void erase(const std::string& uid);

  /// Rewrites the files that something other than an agent has damaged or deleted.
  void audit();

 private:
  struct Entry : StoredRecord {
    bool is_release_durable = false;
  };
  class Access;

  void catch_up();
  void reload(bool keep_missing, const std::function<void()>& before_writing);
  void remember(StoredRecord stored);
  void forget(const std::string& uid);
  void append_phase(Access& access, Entry& entry, Phase phase);
  [[nodiscard]] DeviceBusy explain(const Conflict& conflict, const Record& wanted) const;

  const DriverFiles files_;
  const std::string boot_id_;
  RecordFiles store_;
  LedgerLock lock_;
  /// Changing `entries_` takes both locks, and reading it takes either. This one is never held
  /// while waiting for anything.
  std::mutex entries_mutex_;
  std::map<std::string, Entry> entries_;
  UsageIndex usage_;
  /// What the lock file held when `entries_` was last current. Every change replaces it.
  std::optional<std::uint64_t> epoch_;
  Guarded<std::exception_ptr> catch_up_failure_;
  BackgroundJob catching_up_{[this] { catch_up(); }};
};

}  // namespace polydra::core
