#include "core/claims/repair/spec_repair.hpp"

#include <algorithm>

#include "core/claims/prepare/plan.hpp"
#include "core/claims/prepare/steps.hpp"

namespace polydra::core {

bool SpecRepair::note_change(const std::string& name) {
  const auto uid = context_.specs.uid_of(name);
  const std::lock_guard lock(mutex_);
  if (name.empty() || adopted_files_.contains(name)) {
    all_wanted_ = true;
  } else if (uid && !name.ends_with(".tmp")) {
    touched_.insert(*uid);
  } else {
    return false;
  }
  return true;
}

void SpecRepair::note_metadata_change(const std::string& name) {
  const std::lock_guard lock(mutex_);
  if (name.empty()) all_wanted_ = true;
  touched_metadata_.insert(DeviceMetadata::uid_of(name));
}

TimePoint SpecRepair::step(TimePoint now) {
  std::unique_lock lock(mutex_);
  const auto touched = std::exchange(touched_, {});
  const auto touched_metadata = std::exchange(touched_metadata_, {});
  if (std::exchange(all_wanted_, false)) next_full_check_ = {};
  lock.unlock();
  for (const auto& uid : touched) {
    if (!context_.specs.is_as_written(uid)) suspect_.insert(uid);
  }
  // A container cannot start while the source of one of its mounts is missing.
  for (const auto& uid : touched_metadata) {
    const auto record = context_.ledger.find(uid);
    if (record && context_.metadata.lacks_a_file(*record)) suspect_.insert(uid);
  }
  if (now >= next_full_check_) {
    std::set<std::string> adopted_files;
    for (const auto& record : context_.ledger.all()) {
      suspect_.insert(record.claim.uid);
      for (const auto& device : record.devices) {
        for (const auto& id : device.adopted_ids) adopted_files.insert(id.file_name);
      }
    }
    remove_stray_metadata();
    next_full_check_ = now + 5min;
    lock.lock();
    adopted_files_ = std::move(adopted_files);
    lock.unlock();
  }
  std::vector<std::string> problems;
  std::erase_if(suspect_, [&](const std::string& uid) { return repair(uid, problems); });
  warnings_.update(problems);
  if (suspect_.empty()) retry_.reset();
  return suspect_.empty() ? next_full_check_ : now + retry_.next();
}

bool SpecRepair::repair(const std::string& uid, std::vector<std::string>& problems) {
  const auto in_use = [&] {
    auto record = context_.ledger.find(uid);
    return record && record->phase == Phase::prepared ? record : std::nullopt;
  };
  // Looking first keeps this out of the way of every ordinary unprepare.
  if (!in_use()) return true;
  const auto backend = context_.backend.get();
  if (!backend) return true;  // Its return checks all again.
  const auto lock = context_.try_lock(uid);
  if (!lock) return false;
  const auto record = in_use();
  if (!record) return true;
  try {
    if (const auto missing = missing_device(*record, *context_.inventory.snapshot())) {
      // Its node's number may go to another chip, which a restarted container must not get.
      if (context_.specs.remove(*record)) {
        log::warn("{}: containers of claim {} cannot start until device {} is back",
                  context_.driver, record->claim.label(), *missing);
      }
    } else if (record->origin != Origin::recovered) {
      rewrite(*backend, *record);
    }
    return true;
  } catch (const Error& error) {
    problems.push_back(fmt::format("{}: the CDI spec of claim {} cannot be kept current: {}",
                                   context_.driver, record->claim.label(), error.what()));
    return false;
  }
}

void SpecRepair::rewrite(BackendApi& backend, const Record& record) {
  const bool on_demand = std::ranges::any_of(record.devices, &HeldDevice::on_demand);
  // A reboot may have removed the partition, and the kubelet's next prepare makes it again.
  if (on_demand && is_from_earlier_boot(record, context_.ledger.boot_id())) return;
  ClaimEdits edits;
  try {
    edits = edits_now(context_, backend, record, Stage::after_prepare);
  } catch (const Error&) {
    // Someone has removed the partition, and its nodes may go to the next one that is made.
    if (on_demand && !backend.exit_reason()) context_.specs.remove(record);
    throw;
  }
  if (write_spec(context_, record, std::move(edits)))
    log::info("{}: rewrote the CDI spec of claim {}", context_.driver, record.claim.label());
}

// An earlier release, or `polydra claims forget`, erases a record without knowing of these files.
void SpecRepair::remove_stray_metadata() {
  for (const auto& [uid, file] : context_.metadata.files()) {
    if (context_.ledger.find(uid)) continue;
    const auto lock = context_.try_lock(uid);
    if (!lock || context_.ledger.find(uid) || context_.specs.exists({{uid}})) continue;
    std::error_code left_in_place;
    fs::remove(file, left_in_place);
  }
}

}  // namespace polydra::core
