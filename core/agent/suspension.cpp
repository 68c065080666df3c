#include "core/agent/suspension.hpp"

#include <polydra/common/sysfs.hpp>

namespace polydra::core {
namespace {

constexpr Duration longest_quiet_time = 10min;

}  // namespace

void Suspension::begin_scan() {
  if (path_changed_.exchange(false)) postpone();
}

TimePoint Suspension::end_scan(const ScanOutcome& outcome, TimePoint now) {
  if (std::exchange(vendors_, outcome.awaited.pci_vendors) != vendors_) foreign_.clear();
  // Only a process can tell when a problem or a degradation has ended.
  if (vendors_.empty() || outcome.found_devices || !outcome.problems.empty() ||
      !outcome.degradations.empty() || bus_may_have_vendor()) {
    postpone();
    return never;
  }
  for (const auto& [path, with_writes] : outcome.awaited.paths) {
    if (!watched_.emplace(path, with_writes).second) continue;
    using Writes = PathWatcher::Writes;
    watcher_.add(path, with_writes ? Writes::report : Writes::ignore, [this](const auto&) {
      path_changed_ = true;
      on_change_();
    });
    postpone();  // Only another scan can see what has changed before this watch.
  }
  return due_ = std::min(due_, now + quiet_time_);
}

void Suspension::resume() {
  postpone();
  quiet_time_ = std::min(2 * quiet_time_, longest_quiet_time);
}

// What cannot be read may be the vendor's. On an unchanged machine this only lists one directory.
bool Suspension::bus_may_have_vendor() {
  auto functions = common::entry_inodes(bus_);
  if (functions.empty()) {
    std::error_code unreadable;
    return !fs::is_empty(bus_, unreadable);
  }
  for (const auto& [address, inode] : functions) {
    if (const auto known = foreign_.find(address);
        known != foreign_.end() && known->second == inode)
      continue;
    const auto vendor = common::read_number(bus_ / address / "vendor").value_or(0);
    // No vendor has either of the first two ids. The function has failed to answer.
    if (vendor == 0 || vendor == 0xffff || vendors_.contains(static_cast<std::uint16_t>(vendor)))
      return true;
  }
  foreign_ = std::move(functions);
  return false;
}

}  // namespace polydra::core
