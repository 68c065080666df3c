#include "core/claims/store/ledger.hpp"

#include <random>

#include "core/base/log.hpp"
#include "core/base/text.hpp"

namespace polydra::core {

/// Holds the ledger's lock, having first read whatever other processes have changed.
class Ledger::Access {
 public:
  explicit Access(Ledger& ledger) : ledger_(ledger), lock_(ledger.lock_) {
    std::uint64_t epoch = 0;
    const bool blank = !read_epoch(epoch);
    if (epoch == ledger_.epoch_) return;
    const auto seen = std::exchange(ledger_.epoch_, epoch);
    try {
      // Only an agent can release a claim, and it would have left an epoch.
      ledger_.reload(blank, [this] { announce_change(); });
    } catch (...) {
      ledger_.epoch_ = seen;
      throw;
    }
  }

  /// Call this before a change, so that other processes reload even if this one dies halfway.
  void announce_change() {
    thread_local std::mt19937_64 generator(std::random_device{}());
    const std::uint64_t epoch = generator();
    write_at(ledger_.lock_.file(), {reinterpret_cast<const char*>(&epoch), sizeof epoch}, 0,
             ledger_.files_.ledger_lock());
    ledger_.epoch_ = epoch;
  }

 private:
  bool read_epoch(std::uint64_t& epoch) const {
    const DiskWait waiting("read", ledger_.files_.ledger_lock().native());
    return ::pread(ledger_.lock_.file().get(), &epoch, sizeof epoch, 0) == sizeof epoch;
  }

  Ledger& ledger_;
  const std::lock_guard<LedgerLock> lock_;
};

Ledger::Ledger(DriverFiles files, std::string boot_id)
    : files_(std::move(files)),
      boot_id_(std::move(boot_id)),
      store_(files_),
      lock_(files_.ledger_lock()) {}

std::optional<Record> Ledger::find(const std::string& uid) {
  const Access access(*this);
  const auto found = entries_.find(uid);
  return found == entries_.end() ? std::nullopt : std::optional(found->second.record);
}

std::vector<Record> Ledger::all() {
  return select([](const Record&) { return true; });
}

std::vector<Record> Ledger::select(const std::function<bool(const Record&)>& test) {
  const Access access(*this);
  std::vector<Record> records;
  for (const auto& [uid, entry] : entries_) {
    if (test(entry.record)) records.push_back(entry.record);
  }
  return records;
}

bool Ledger::empty() {
  const Access access(*this);
  return entries_.empty();
}

std::set<std::string> Ledger::contested(const Record& record, const CounterUses& counters) {
  const Access access(*this);
  std::set<std::string> names;
  const auto own = entries_.find(record.claim.uid);
  if (own == entries_.end() || usage_.stands_alone(record)) return names;
  usage_.remove(own->second.record);
  for (const auto& device : record.devices) {
    if (usage_.conflict({record.claim, {device}}, counters)) names.insert(device.name);
  }
  usage_.add(own->second.record);
  return names;
}

std::vector<Record> Ledger::neighbours(const Record& record) {
  const Access access(*this);
  std::set<std::string> uids;
  for (const auto& device : record.devices) uids.merge(usage_.holders_near(device));
  uids.erase(record.claim.uid);
  std::vector<Record> records;
  records.reserve(uids.size());
  for (const auto& uid : uids) records.push_back(entries_.at(uid).record);
  return records;
}

void Ledger::catch_up() {
  try {
    const Access access(*this);
    catch_up_failure_.set(nullptr);
  } catch (const SystemError&) {
    catch_up_failure_.set(std::current_exception());
  } catch (const std::exception&) {
    catch_up_failure_.set(nullptr);  // It is locked, which `stall` reports.
  }
}

std::vector<Record> Ledger::all_or_cached(Duration timeout) {
  catching_up_.run(timeout);
  if (const auto failure = catch_up_failure_.get()) std::rethrow_exception(failure);
  const std::lock_guard lock(entries_mutex_);
  std::vector<Record> records;
  records.reserve(entries_.size());
  for (const auto& entry : entries_) records.push_back(entry.second.record);
  return records;
}

std::optional<Stall> Ledger::stall(Duration at_least) {
  if (auto locked = lock_.stall(at_least)) return locked;
  if (auto cause = DiskWait::stalled(at_least)) return Stall{std::move(*cause)};
  return std::nullopt;
}

void Ledger::reserve(const Record& record, const CounterUses& counters,
                     const Amounts& share_limits) {
  const auto text = record_line(record);
  Access access(*this);
  if (const auto conflict = usage_.conflict(record, counters)) throw explain(*conflict, record);
  require_free_shares(record, share_limits);
  access.announce_change();
  store_.write(record.claim.uid, text, Sync::no);
  remember({record, text});
}

void Ledger::put(const Record& record) {
  Access access(*this);
  const auto old = entries_.find(record.claim.uid);
  if (old != entries_.end() && old->second.record.phase == Phase::released) return;
  const auto text = record_line(record);
  remember({record, text});
  access.announce_change();
  store_.write(record.claim.uid, text, Sync::yes);
}

bool Ledger::mark_prepared(const std::string& uid) {
  Access access(*this);
  const auto found = entries_.find(uid);
  if (found == entries_.end() || found->second.record.phase == Phase::released) return false;
  append_phase(access, found->second, Phase::prepared);
  return true;
}

bool Ledger::mark_released(const std::string& uid, TimePoint deadline) {
  Access access(*this);
  // The caller has been refused by now, and may have had the claim prepared for another pod.
  if (Clock::now() >= deadline) throw Error("the claim ledger was busy for too long");
  const auto found = entries_.find(uid);
  if (found == entries_.end()) return false;
  if (found->second.record.phase != Phase::released) {
    append_phase(access, found->second, Phase::released);
  }
  return true;
}

// This needs no sync, because a phase is lost only together with the boot that it describes.
void Ledger::append_phase(Access& access, Entry& entry, Phase phase) {
  access.announce_change();
  const auto line = phase_line(phase, boot_id_);
  store_.append(entry.record.claim.uid, entry.text, line);
  const std::lock_guard lock(entries_mutex_);
  entry.text += line;
  entry.record.phase = phase;
  entry.record.boot_id = boot_id_;
}

void Ledger::sync(const std::string& uid) {
  store_.sync(uid);
  store_.sync_names();
}

void Ledger::sync_release(const std::string& uid) {
  const auto released_text = [&]() -> std::optional<std::string> {
    const auto found = entries_.find(uid);
    if (found == entries_.end() || found->second.record.phase != Phase::released) return {};
    return found->second.text;
  };
  std::unique_lock lock(entries_mutex_);
  const auto synced = released_text();
  lock.unlock();
  try {
    if (synced) store_.sync(uid);
  } catch (const Error&) {
    return;
  }
  lock.lock();
  if (synced && synced == released_text()) entries_.at(uid).is_release_durable = true;
}

void Ledger::erase(const std::string& uid) {
  {
    Access access(*this);
    if (!entries_.contains(uid)) return;
    access.announce_change();
    store_.remove(uid);
    const std::lock_guard lock(entries_mutex_);
    const bool would_return_as_released = entries_.at(uid).is_release_durable;
    forget(uid);
    if (would_return_as_released) return;
  }
  store_.sync_names();
}

void Ledger::audit() {
  Access access(*this);
  reload(true, [&] { access.announce_change(); });
}

// `keep_missing` says that no other agent has been at work, so memory is at least as new as the
// files, and a file that is gone was not erased by an agent.
void Ledger::reload(bool keep_missing, const std::function<void()>& before_writing) {
  const auto stored = store_.load(boot_id_, before_writing);
  for (auto entry = entries_.begin(); !keep_missing && entry != entries_.end();) {
    const auto uid = (entry++)->first;
    const std::lock_guard lock(entries_mutex_);
    if (!stored.records.contains(uid) && !stored.damaged.contains(uid)) forget(uid);
  }
  for (const auto& [uid, file] : stored.records) {
    const auto known = entries_.find(uid);
    const bool is_newer =
        known == entries_.end() || (file.text != known->second.text &&
                                    (!keep_missing || file.text.starts_with(known->second.text)));
    if (is_newer) remember(file);
  }
  for (const auto& [uid, entry] : entries_) {
    const auto file = stored.records.find(uid);
    if (file != stored.records.end() && file->second.text == entry.text &&
        !stored.damaged.contains(uid))
      continue;
    try {
      before_writing();
      store_.write(uid, entry.text, Sync::yes);
      log::warn("restored the record of claim {}", entry.record.claim.label());
    } catch (const Error& error) {
      log::warn("the record of claim {} is held only in memory: {}", uid, error.what());
    }
  }
}

void Ledger::remember(StoredRecord stored) {
  const auto uid = stored.record.claim.uid;
  const std::lock_guard lock(entries_mutex_);
  forget(uid);
  usage_.add(stored.record);
  entries_.emplace(uid, Entry{std::move(stored)});
}

// The caller holds `entries_mutex_`.
void Ledger::forget(const std::string& uid) {
  if (const auto node = entries_.extract(uid)) usage_.remove(node.mapped().record);
}

void Ledger::require_free_shares(const Record& record, const Amounts& share_limits) const {
  for (const auto& limit : share_limits) {
    const auto shares_of = [&](const Record& holder) {
      std::int64_t shares = 0;
      for (const auto& device : holder.devices) {
        if (device.name == limit.first && !device.admin) shares += shares_taken(device);
      }
      return shares;
    };
    std::int64_t held = 0;
    std::vector<std::string> holders;
    for (const auto& uid : usage_.holders_near({limit.first})) {
      const auto& holder = entries_.at(uid).record;
      held += shares_of(holder);
      holders.push_back(holder.claim.label());
    }
    if (held + shares_of(record) <= limit.second) continue;
    throw DeviceBusy("device {} has {} shares, the claim needs {}, and {} are held{}", limit.first,
                     limit.second, shares_of(record), held,
                     holders.empty() ? "" : " by " + printable(join(holders), 400));
  }
}

DeviceBusy Ledger::explain(const Conflict& conflict, const Record& wanted) const {
  if (conflict.holder_uid == wanted.claim.uid) {
    return DeviceBusy("device {} overlaps another device of the same claim",
                      conflict.wanted_device);
  }
  const auto& holder = entries_.at(conflict.holder_uid).record;
  return DeviceBusy(
      "device {}{} is held by claim {} (UID {}{}) until {}", conflict.wanted_device,
      conflict.held_device == conflict.wanted_device
          ? ""
          : " overlaps " + conflict.held_device + ", which",
      holder.claim.label(), holder.claim.uid,
      holder.pods.empty() ? "" : ", pod " + join(holder.pods),
      holder.phase == Phase::released ? "its backend has cleaned up" : "the kubelet releases it");
}

}  // namespace polydra::core
