#include "core/claims/store/ledger.hpp"

#include <random>

#include "core/base/log.hpp"
#include "core/base/text.hpp"
#include "core/model/state/checksums.hpp"

namespace polydra::core {

/// The ledger to oneself, and up to date.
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

  /// Before the change, so that others look again even if this process dies halfway.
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
      lock_(files_.ledger_lock()),
      store_(files_.records()) {}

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

fs::path Ledger::file_of(const std::string& uid) {
  const Access access(*this);
  const auto found = entries_.find(uid);
  return found == entries_.end() ? fs::path() : found->second.file;
}

OtherHolders Ledger::other_holders(const Record& record, const CounterUses& counters) {
  const Access access(*this);
  OtherHolders others;
  const auto own = entries_.find(record.claim.uid);
  if (own == entries_.end() || usage_.stands_alone(record)) return others;
  usage_.remove(own->second.record);
  for (const auto& device : record.devices) {
    if (usage_.conflict({record.claim, {device}}, counters)) {
      others.contested.insert(device.name);
    } else if (usage_.is_held(device.name)) {
      others.sharing.insert(device.name);
    }
  }
  usage_.add(own->second.record);
  return others;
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

void Ledger::catch_up_within(Duration timeout) {
  catching_up_.run(timeout);
  if (const auto failure = catch_up_failure_.get()) std::rethrow_exception(failure);
}

std::vector<Record> Ledger::all_or_cached() {
  catch_up_within(100ms);
  const std::lock_guard lock(entries_mutex_);
  std::vector<Record> records;
  records.reserve(entries_.size());
  for (const auto& entry : entries_) records.push_back(entry.second.record);
  return records;
}

TextMap Ledger::held_devices(Duration timeout) {
  catch_up_within(timeout);
  const std::lock_guard lock(entries_mutex_);
  TextMap held;
  for (const auto& [uid, entry] : entries_) {
    for (const auto& device : entry.record.devices) held[device.name] = device.hardware_id;
  }
  return held;
}

std::optional<Stall> Ledger::stall(Duration at_least) {
  if (auto locked = lock_.stall(at_least)) return locked;
  if (auto cause = DiskWait::stalled(at_least)) return Stall{std::move(*cause)};
  return std::nullopt;
}

PendingSync Ledger::reserve(const Record& record, const CounterUses& counters) {
  Entry entry{record, record_line(record)};
  Access access(*this);
  if (const auto conflict = usage_.conflict(record, counters)) throw explain(*conflict, record);
  access.announce_change();
  PendingSync sync;
  std::tie(entry.file, sync) = store_.add(entry.text);
  remember(std::move(entry));
  return sync;
}

void Ledger::put(const Record& record) {
  Access access(*this);
  const auto old = entries_.find(record.claim.uid);
  if (old != entries_.end() && old->second.record.phase == Phase::released) return;
  const auto text = record_line(record);
  const auto file = old != entries_.end() ? old->second.file : store_.unused_path();
  remember({record, text, file});
  access.announce_change();
  RecordFiles::replace(file, text);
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

// Not synced: a phase is lost only with the boot that it speaks of.
void Ledger::append_phase(Access& access, Entry& entry, Phase phase) {
  access.announce_change();
  const auto line = phase_line(phase, boot_id_);
  RecordFiles::append(entry.file, entry.text, line);
  const std::lock_guard lock(entries_mutex_);
  entry.text += line;
  entry.record.phase = phase;
  entry.record.boot_id = boot_id_;
}

void Ledger::sync(const std::string& uid) {
  PendingSync pending;
  std::string synced;
  {
    const Access access(*this);
    const auto found = entries_.find(uid);
    if (found == entries_.end()) return;
    pending = store_.sync_of(found->second.file);
    synced = found->second.text;
  }
  pending();
  const std::lock_guard lock(entries_mutex_);
  const auto found = entries_.find(uid);
  if (found != entries_.end() && found->second.text == synced &&
      found->second.record.phase == Phase::released)
    durable_releases_.insert(uid);
}

void Ledger::sync_release(const std::string& uid) {
  try {
    sync(uid);
  } catch (const Error&) {
    // Erasing then syncs, and says why if it cannot.
  }
}

void Ledger::erase(const std::string& uid, Reuse reuse) {
  PendingSync sync;
  {
    Access access(*this);
    const auto found = entries_.find(uid);
    if (found == entries_.end()) return;
    access.announce_change();
    auto vacated = store_.vacate(found->second.file, reuse);
    const std::lock_guard lock(entries_mutex_);
    if (!vacated.is_spare || !durable_releases_.contains(uid)) sync = std::move(vacated.sync);
    forget(uid);
  }
  if (sync) sync();
}

void Ledger::audit() {
  Access access(*this);
  reload(true, [&] { access.announce_change(); });
}

/// What the files hold.
struct Ledger::Stored {
  std::map<std::string, Entry> entries;
  /// The files that had to be set aside, each with its claim's UID if that could still be read.
  std::map<fs::path, std::string> damaged;
  std::vector<fs::path> outdated;

  // Another agent may have used the file for another claim since.
  [[nodiscard]] bool may_be_damaged(const Entry& entry) const {
    const auto found = damaged.find(entry.file);
    return found != damaged.end() &&
           (found->second.empty() || found->second == entry.record.claim.uid);
  }

  // A claim that was released and prepared anew has two files, if the power took the erasing.
  void add(Entry entry) {
    const auto other = entries.find(entry.record.claim.uid);
    if (other == entries.end()) {
      entries.emplace(std::string(entry.record.claim.uid), std::move(entry));
      return;
    }
    if (other->second.record.phase == Phase::released) std::swap(other->second, entry);
    outdated.push_back(entry.file);
  }
};

Ledger::Stored Ledger::read_stored() {
  std::map<std::string_view, const Entry*> by_file;
  for (const auto& [uid, entry] : entries_) by_file[entry.file.native()] = &entry;
  Stored stored;
  store_.read_all([&](const fs::path& file, const std::string& content) {
    const auto lines = std::string_view(content).substr(0, content.rfind('\n') + 1);
    const auto known = by_file.find(file.native());
    if (known != by_file.end() && known->second->text == lines) return stored.add(*known->second);
    const auto parsed = parse_record(content, boot_id_);
    if (parsed.damage) {
      set_aside(file, files_.damaged(), *parsed.damage);
      stored.damaged[file] = parsed.record ? parsed.record->claim.uid : "";
    }
    if (!parsed.record) return;
    stored.add(
        {*parsed.record, parsed.damage ? record_line(*parsed.record) : std::string(lines), file});
  });
  return stored;
}

void Ledger::reload(bool keep_missing, const std::function<void()>& before_writing) {
  const auto stored = read_stored();
  std::vector<std::string> erased;
  for (const auto& [uid, entry] : entries_) {
    if (!keep_missing && !stored.entries.contains(uid) && !stored.may_be_damaged(entry))
      erased.push_back(uid);
  }
  for (const auto& uid : erased) {
    const std::lock_guard lock(entries_mutex_);
    forget(uid);
  }
  for (const auto& [uid, entry] : stored.entries) {
    const auto known = entries_.find(uid);
    // Memory is at least as new as the file when no other agent has been at work.
    const bool is_news =
        known == entries_.end() || (entry.text != known->second.text &&
                                    (!keep_missing || entry.text.starts_with(known->second.text)));
    if (is_news) remember(entry);
  }
  for (auto& entry : entries_) restore(entry.second, stored, before_writing);
  for (const auto& file : stored.outdated) {
    try {
      before_writing();
      store_.vacate(file).sync();
    } catch (const Error& error) {
      log::warn("an outdated record is left in place: {}", error.what());
    }
  }
}

void Ledger::restore(Entry& entry, const Stored& stored,
                     const std::function<void()>& before_writing) {
  const auto& claim = entry.record.claim;
  const auto found = stored.entries.find(claim.uid);
  std::unique_lock lock(entries_mutex_);
  if (found != stored.entries.end()) {
    entry.file = found->second.file;
    if (found->second.text == entry.text && !stored.may_be_damaged(entry)) return;
  } else if (!stored.may_be_damaged(entry)) {
    entry.file = store_.unused_path();
  }
  lock.unlock();
  try {
    before_writing();
    RecordFiles::replace(entry.file, entry.text);
    log::warn("restored the record of claim {}", claim.label());
  } catch (const Error& error) {
    log::warn("the record of claim {} is held only in memory: {}", claim.uid, error.what());
  }
}

void Ledger::remember(Entry entry) {
  const auto uid = entry.record.claim.uid;
  const std::lock_guard lock(entries_mutex_);
  forget(uid);
  usage_.add(entry.record);
  entries_.emplace(uid, std::move(entry));
}

// With `entries_mutex_` held.
void Ledger::forget(const std::string& uid) {
  durable_releases_.erase(uid);
  if (const auto node = entries_.extract(uid)) usage_.remove(node.mapped().record);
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
