#include "core/claims/store/storage_check.hpp"

namespace polydra::core {
namespace {

// With the threshold for a stall and the kubelet's three probes, readiness fails within 30 s.
constexpr auto storage_check_interval = 10s;

}  // namespace

TimePoint StorageCheck::tick() {
  const Duration interval = stall() ? 1s : storage_check_interval;
  if (Clock::now() >= checked_at_ + interval) {
    checked_at_ = Clock::now();
    job_.request();
  }
  return checked_at_ + interval;
}

std::optional<Stall> StorageCheck::stall() {
  if (auto stuck = ledger_.stall()) return stuck;
  if (auto cause = failure_.get()) return Stall{std::move(*cause)};
  return std::nullopt;
}

void StorageCheck::check() {
  try {
    ledger_.empty();
    // Nothing reads this lock file's content, and overwriting a byte needs no free space.
    const auto path = files_.files_lock();
    const auto file = open_or_create(path);
    write_at(file, "\n", 0, path);
    sync_data(file, path);
    failure_.set(std::nullopt);
  } catch (const SystemError& error) {
    if (error.code() == EMFILE) return;  // It is not the disk's fault, and is reported apart.
    failure_.set(fmt::format("claims cannot be stored: {}; repair the disk, or set state_dir",
                             error.what()));
  } catch (const std::exception&) {
    // The ledger is locked, and says so itself.
  }
}

}  // namespace polydra::core
