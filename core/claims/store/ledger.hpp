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
  /// The names of the record's devices that another record holds too, although they cannot be
  /// shared. One of the two was recovered or adopted, and is probably stale.
  std::set<std::string> contested(const Record& record, const CounterUses& counters);
  /// The other records that hold one of the record's devices, or one in a counter set with them.
  std::vector<Record> neighbours(const Record& record);

  /// For readers that must not be held up. If the ledger is still locked or its disk stalled after
  /// the timeout, this returns what this process last knew.
  std::vector<Record> all_or_cached(Duration timeout = 100ms);
  /// What has kept a call waiting for that long, if anything has. Never waits.
  std::optional<Stall> stall(Duration at_least = stall_threshold);

  /// Adds a new record, or throws DeviceBusy naming the holder. The caller must `sync` the record
  /// before a backend acts on it; that is a separate step so that it holds no lock.
  /// `share_limits` has, by device name, how many shares may be held; without an entry, any number.
  void reserve(const Record& record, const CounterUses& counters, const Amounts& share_limits = {});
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
  void require_free_shares(const Record& record, const Amounts& share_limits) const;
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
