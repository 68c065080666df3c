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

Janitor::Janitor(const ClaimContext& context, std::function<void()> on_change)
    : context_(context), on_change_(std::move(on_change)), next_audit_(after(audit_interval)) {}

void Janitor::start() {
  worker_.start("tidying the claims of " + context_.driver, [this](const auto&) { return step(); });
}

TextMap Janitor::failures() {
  const std::lock_guard lock(mutex_);
  TextMap causes;
  for (const auto& [uid, leftover] : leftovers_) {
    if (!leftover.failure.empty()) causes[uid] = leftover.failure;
  }
  return causes;
}

TimePoint Janitor::step() {
  if (Clock::now() >= next_audit_) {
    context_.ledger.audit();
    const auto recovery = recover_from_specs(context_);
    unrecovered_.update(recovery.problems);
    if (recovery.found_any) on_change_();
    next_audit_ = after(audit_interval);
  }
  const auto records = context_.ledger.select(
      [&](const Record& record) { return is_unfinished(record, context_.ledger.boot_id()); });
  const bool can_clean_up = !context_.backend.cleans_up || context_.backend.get();

  std::unique_lock lock(mutex_);
  decltype(leftovers_) current;
  TextMap blocked;
  for (const auto& record : records) {
    const auto& uid = record.claim.uid;
    auto& leftover = current.emplace(uid, leftovers_[uid]).first->second;
    if (can_clean_up && !leftover.running && Clock::now() >= leftover.next_attempt) {
      leftover.running = true;
      tasks_.run([this, uid] { attempt(uid); });
    }
    const bool overdue = Clock::now() - leftover.noticed > context_.config.timeouts.prepare;
    if (record.phase != Phase::released || (leftover.failure.empty() && !overdue)) continue;
    for (const auto& device : record.devices) {
      if (device.admin) continue;
      blocked[device.name] =
          fmt::format("it is not cleaned up after claim {}{}", record.claim.label(),
                      leftover.failure.empty() ? "" : ": " + leftover.failure);
    }
  }
  leftovers_ = std::move(current);
  lock.unlock();
  // The scheduler thinks these devices free, and would send pods that can only be refused.
  if (std::exchange(blocked_, blocked) != blocked) context_.inventory.block(blocked);
  if (!records.empty()) return after(250ms);
  const bool unused = context_.inventory.snapshot()->devices.empty() && context_.ledger.empty();
  return unused ? next_audit_ : after(look_interval);
}

void Janitor::attempt(const std::string& uid) {
  std::string failure;
  try {
    finish(uid);
  } catch (const std::exception& error) {
    failure = error.what();
  }
  const std::lock_guard lock(mutex_);
  auto& leftover = leftovers_[uid];
  leftover.running = false;
  if (failure.empty()) return;
  leftover.next_attempt = after(leftover.retry.next());
  if (std::exchange(leftover.failure, failure) != failure) {
    log::warn("{}: cannot clean up after claim {}: {}; retrying", context_.driver, uid, failure);
  }
}

void Janitor::finish(const std::string& uid) {
  const auto lock = context_.try_lock(uid);
  if (!lock) return;
  const auto record = context_.ledger.find(uid);
  if (!record || !is_unfinished(*record, context_.ledger.boot_id())) return;
  if (record->phase == Phase::reserved && was_answered(context_, *record)) {
    context_.ledger.mark_prepared(uid);
  } else {
    release(context_, *record, {after(context_.config.timeouts.prepare), tasks_.stop_token()});
    log::info("{}: cleaned up after claim {}", context_.driver, record->claim.label());
  }
  on_change_();
  wake();
}

}  // namespace polydra::core
