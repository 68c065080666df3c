#include "core/claims/ledger.hpp"

#include <fcntl.h>

#include <random>

#include "core/state/sealed.hpp"
#include "core/util/log.hpp"
#include "core/util/text.hpp"

namespace polydra::core {

/// The ledger to oneself, and up to date.
class Ledger::Access {
 public:
  explicit Access(Ledger& ledger) : Access(ledger, std::unique_lock(ledger.mutex_), 10s) {}

  Access(Ledger& ledger, std::unique_lock<std::mutex> threads, Duration patience)
      : ledger_(ledger),
        threads_(std::move(threads)),
        processes_(FileLock::take(ledger.files_.ledger_lock(), patience)) {
    std::uint64_t epoch = 0;
    const bool blank = ::pread(processes_.file().get(), &epoch, sizeof epoch, 0) != sizeof epoch;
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
    write_at(processes_.file(), {reinterpret_cast<const char*>(&epoch), sizeof epoch}, 0,
             ledger_.files_.ledger_lock());
    ledger_.epoch_ = epoch;
  }

 private:
  Ledger& ledger_;
  std::unique_lock<std::mutex> threads_;
  FileLock processes_;
};

Ledger::Ledger(DriverFiles files, std::string boot_id)
    : files_(std::move(files)), boot_id_(std::move(boot_id)) {}

fs::path Ledger::path_of(const std::string& uid) const { return files_.record(uid); }

std::optional<Record> Ledger::find(const std::string& uid) {
  const Access access(*this);
  const auto found = entries_.find(uid);
  return found == entries_.end() ? std::nullopt : std::optional(found->second.record);
}

std::vector<Record> Ledger::all() {
  return select([](const Record&) { return true; });
}

std::vector<Record> Ledger::glance() {
  constexpr auto patience = 100ms;
  std::unique_lock threads(mutex_, std::defer_lock);
  for (const auto deadline = after(patience); !threads.try_lock();
       std::this_thread::sleep_for(1ms)) {
    if (Clock::now() >= deadline) return last_glance_.get();
  }
  std::vector<Record> records;
  try {
    const Access access(*this, std::move(threads), patience);
    records.reserve(entries_.size());
    for (const auto& entry : entries_) records.push_back(entry.second.record);
  } catch (const SystemError&) {
    throw;
  } catch (const Error&) {
    return last_glance_.get();
  }
  last_glance_.set(records);
  return records;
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

TextMap Ledger::held_devices() {
  const Access access(*this);
  TextMap held;
  for (const auto& [uid, entry] : entries_) {
    for (const auto& device : entry.record.devices) held[device.name] = device.hardware_id;
  }
  return held;
}

Company Ledger::company_of(const Record& record, const CounterUses& counters) {
  const Access access(*this);
  Company company;
  const auto own = entries_.find(record.claim.uid);
  if (own == entries_.end()) return company;
  holdings_.remove(own->second.record);
  for (const auto& device : record.devices) {
    if (holdings_.conflict({record.claim, {device}}, counters)) {
      company.contested.insert(device.name);
    } else if (holdings_.is_held(device.name)) {
      company.sharing.insert(device.name);
    }
  }
  holdings_.add(own->second.record);
  return company;
}

std::function<void()> Ledger::reserve(const Record& record, const CounterUses& counters) {
  const auto path = path_of(record.claim.uid);
  Entry entry{record, record_line(record)};
  Access access(*this);
  if (const auto conflict = holdings_.conflict(record, counters)) throw explain(*conflict, record);
  access.announce_change();
  const auto file = std::make_shared<Fd>(replace_file(path, entry.text, Sync::no));
  remember(std::move(entry));
  return [file, path] {
    sync_file(*file, path);
    sync_directory(path.parent_path());
  };
}

void Ledger::put(const Record& record) {
  Access access(*this);
  const auto old = entries_.find(record.claim.uid);
  if (old != entries_.end() && old->second.record.phase == Phase::released) return;
  const auto text = record_line(record);
  remember({record, text});
  access.announce_change();
  replace_file(path_of(record.claim.uid), text, Sync::yes);
}

bool Ledger::mark_prepared(const std::string& uid) {
  Access access(*this);
  const auto found = entries_.find(uid);
  if (found == entries_.end() || found->second.record.phase == Phase::released) return false;
  append_phase(access, found->second, Phase::prepared);
  return true;
}

bool Ledger::mark_released(const std::string& uid) {
  Access access(*this);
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
  const auto path = path_of(entry.record.claim.uid);
  const auto line = phase_line(phase, boot_id_);
  const auto stamp = stamp_of(path);
  if (stamp && stamp->size == static_cast<std::int64_t>(entry.text.size())) {
    write_at(open_or_create(path), line, entry.text.size(), path);
  } else {
    replace_file(path, entry.text + line, Sync::yes);
  }
  entry.text += line;
  entry.record.phase = phase;
  entry.record.boot_id = boot_id_;
}

void Ledger::erase(const std::string& uid) {
  // Its blocks are freed at the last close, which some disks take as long over as a sync.
  const auto file = std::make_shared<Fd>(::open(path_of(uid).c_str(), O_PATH | O_CLOEXEC));
  {
    Access access(*this);
    if (!entries_.contains(uid)) return;
    access.announce_change();
    remove_file(path_of(uid));
    forget(uid);
  }
  if (stamp_of(files_.records())) sync_directory(files_.records());
  closing_.run([file] { *file = {}; });
}

void Ledger::audit() {
  Access access(*this);
  reload(true, [&] { access.announce_change(); });
}

void Ledger::reload(bool keep_missing, const std::function<void()>& before_writing) {
  std::set<std::string> listed;
  for (const auto& name : list_directory(files_.records())) {
    std::error_code read_only;
    if (name.ends_with(".tmp")) fs::remove(files_.records() / name, read_only);
    if (auto uid = between(name, "", ".record")) listed.insert(std::move(*uid));
  }
  auto uids = listed;
  for (const auto& entry : entries_) uids.insert(entry.first);
  for (const auto& uid : uids) {
    if (!listed.contains(uid) && !keep_missing) {
      forget(uid);
      continue;
    }
    // Memory is at least as new as the file when no other agent has been at work.
    const bool trust_memory = keep_missing && entries_.contains(uid);
    if (auto entry = read_entry(uid); entry && !trust_memory) remember(std::move(*entry));
    const auto known = entries_.find(uid);
    if (known == entries_.end()) continue;
    const auto stamp = stamp_of(path_of(uid));
    if (stamp && stamp->size >= static_cast<std::int64_t>(known->second.text.size())) continue;
    try {
      before_writing();
      replace_file(path_of(uid), known->second.text, Sync::yes);
      log::warn("restored the record of claim {}", known->second.record.claim.label());
    } catch (const Error& error) {
      log::warn("the record of claim {} is held only in memory: {}", uid, error.what());
    }
  }
}

std::optional<Ledger::Entry> Ledger::read_entry(const std::string& uid) {
  const auto content = read_state_bytes(path_of(uid));
  if (!content) return std::nullopt;
  const auto known = entries_.find(uid);
  if (known != entries_.end() && known->second.text == *content) return std::nullopt;
  auto parsed = parse_record(*content, boot_id_);
  if (parsed.record && parsed.record->claim.uid != uid)
    parsed = {.damage = "it is another claim's"};
  if (parsed.damage) set_aside(path_of(uid), files_.damaged(), *parsed.damage);
  if (!parsed.record) return std::nullopt;
  return Entry{*parsed.record,
               parsed.damage ? record_line(*parsed.record) : content->substr(0, parsed.length)};
}

void Ledger::remember(Entry entry) {
  const auto uid = entry.record.claim.uid;
  forget(uid);
  holdings_.add(entry.record);
  entries_.emplace(uid, std::move(entry));
}

void Ledger::forget(const std::string& uid) {
  if (const auto node = entries_.extract(uid)) holdings_.remove(node.mapped().record);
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
