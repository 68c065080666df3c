#include "core/claims/repair/cleanup.hpp"

#include "core/claims/prepare/steps.hpp"
#include "core/claims/repair/recovery.hpp"

namespace polydra::core {
namespace {

constexpr auto audit_interval = 60s;
// Another agent's death, or a command's change to the ledger, sends no event.
constexpr auto look_interval = 5s;

// A reservation from an earlier boot may have lost its `prepared` line with the power.
bool is_unfinished(const Record& record, const std::string& this_boot) {
  return record.phase == Phase::released ||
         (record.phase == Phase::reserved && record.boot_id == this_boot);
}

}  // namespace

Cleanup::Cleanup(const ClaimContext& context, Tasks& attempts, std::function<void()> on_change)
    : context_(context),
      attempts_(attempts),
      on_change_(std::move(on_change)),
      next_audit_(after(audit_interval)) {}

TextMap Cleanup::failures() const {
  const std::lock_guard lock(mutex_);
  TextMap causes;
  for (const auto& [uid, work] : unfinished_) {
    if (!work.failure.empty()) causes[uid] = work.failure;
  }
  return causes;
}

TimePoint Cleanup::step(TimePoint now) {
  if (now >= next_audit_) {
    context_.ledger.audit();
    const auto recovery = recover_from_specs(context_);
    unrecovered_.update(recovery.problems);
    if (recovery.found_any) on_change_();
    next_audit_ = now + audit_interval;
  }
  const auto records = context_.ledger.select(
      [&](const Record& record) { return is_unfinished(record, context_.ledger.boot_id()); });
  const bool can_clean_up = !context_.backend.cleans_up || context_.backend.get();

  std::unique_lock lock(mutex_);
  decltype(unfinished_) current;
  TextMap blocked;
  for (const auto& record : records) {
    const auto& uid = record.claim.uid;
    auto& work = current.emplace(uid, unfinished_.try_emplace(uid, Unfinished{now}).first->second)
                     .first->second;
    if (can_clean_up && !work.running && now >= work.next_attempt) {
      attempts_.run([this, uid] { attempt(uid); });
      work.running = true;
    }
    const bool overdue = now - work.noticed > context_.config.timeouts.prepare;
    if (record.phase != Phase::released || (work.failure.empty() && !overdue)) continue;
    for (const auto& device : record.devices) {
      if (device.admin) continue;
      blocked[device.name] =
          fmt::format("the device is not cleaned up after claim {}{}", record.claim.label(),
                      work.failure.empty() ? "" : ": " + work.failure);
    }
  }
  unfinished_ = std::move(current);
  lock.unlock();
  // The scheduler thinks these devices free, and would send pods that can only be refused.
  if (std::exchange(blocked_, blocked) != blocked) context_.inventory.block(blocked);
  if (!records.empty()) return now + 250ms;
  const bool unused = context_.inventory.snapshot()->devices.empty() && context_.ledger.empty();
  return unused ? next_audit_ : now + look_interval;
}

void Cleanup::attempt(const std::string& uid) {
  std::string failure;
  try {
    finish(uid);
  } catch (const std::exception& error) {
    failure = error.what();
  }
  const std::lock_guard lock(mutex_);
  auto& work = unfinished_.try_emplace(uid, Unfinished{Clock::now()}).first->second;
  work.running = false;
  if (failure.empty()) return;
  work.next_attempt = after(work.retry.next());
  if (std::exchange(work.failure, failure) != failure) {
    log::warn("{}: cannot clean up after claim {}: {}; retrying", context_.driver, uid, failure);
  }
}

void Cleanup::finish(const std::string& uid) {
  const auto lock = context_.try_lock(uid);
  if (!lock) return;
  const auto record = context_.ledger.find(uid);
  if (!record || !is_unfinished(*record, context_.ledger.boot_id())) return;
  if (record->phase == Phase::reserved && was_answered(context_, *record)) {
    context_.ledger.mark_prepared(uid);
  } else {
    release(context_, *record, {after(context_.config.timeouts.prepare), attempts_.stop_token()});
    log::info("{}: cleaned up after claim {}", context_.driver, record->claim.label());
  }
  on_change_();
}

}  // namespace polydra::core
