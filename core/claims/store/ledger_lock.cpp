#include "core/claims/store/ledger_lock.hpp"

#include "core/base/error.hpp"

namespace polydra::core {
namespace {

constexpr auto longest_hold = 10s;

}  // namespace

void LedgerLock::lock() {
  std::unique_lock lock(mutex_);
  while (held_since_ != never) {
    const auto give_up = held_since_ + longest_hold;
    if (Clock::now() >= give_up) throw Error("{}", diagnose().cause);
    freed_.wait_until(lock, give_up);
  }
  held_since_ = Clock::now();
  lock.unlock();
  try {
    file_ = lock_file();
  } catch (...) {
    unlock();
    throw;
  }
}

void LedgerLock::unlock() {
  file_.reset();
  const std::lock_guard lock(mutex_);
  held_since_ = never;
  freed_.notify_one();
}

// The limit counts from the first refusal, so that a queue of callers does not wait for it in turn.
FileLock LedgerLock::lock_file() {
  auto file = FileLock::try_take(path_);
  std::unique_lock lock(mutex_);
  if (!file) {
    locked_out_since_ = std::min(locked_out_since_, Clock::now());
    const auto give_up = locked_out_since_ + longest_hold;
    lock.unlock();
    file = FileLock::try_take_until(path_, give_up);
    lock.lock();
    if (!file) throw Error("{}", diagnose().cause);
    held_since_ = Clock::now();
  }
  locked_out_since_ = never;
  return std::move(*file);
}

std::optional<Stall> LedgerLock::stall(Duration at_least) {
  const std::lock_guard lock(mutex_);
  const auto since = std::min(held_since_, locked_out_since_);
  if (since == never || Clock::now() - since < at_least) return std::nullopt;
  return diagnose();
}

Stall LedgerLock::diagnose() const {
  if (locked_out_since_ != never) {
    return {fmt::format(
        "the claim ledger is locked: another process holds {}; find it with lslocks, and if it is "
        "an agent that is stopped or hung, end it",
        path_.native())};
  }
  // A long series of slow writes is the disk's doing too.
  if (auto cause = DiskWait::stalled(100ms)) return {std::move(*cause)};
  return {
      "the claim ledger is locked by a thread of this agent that is stuck; restart the agent, and "
      "report it as a bug",
      Clock::now() - held_since_ >= longest_hold};
}

}  // namespace polydra::core
