#include "core/base/disk_wait.hpp"

#include <fmt/core.h>

#include <mutex>

namespace polydra::core {
namespace {

struct DiskWaits {
  std::mutex mutex;
  std::list<const DiskWait*> oldest_first;
};

DiskWaits& disk_waits() {
  static DiskWaits waits;
  return waits;
}

}  // namespace

DiskWait::DiskWait(const char* action, const std::string& path) : action_(action), path_(path) {
  auto& [mutex, waits] = disk_waits();
  const std::lock_guard lock(mutex);
  position_ = waits.insert(waits.end(), this);
}

DiskWait::~DiskWait() {
  auto& [mutex, waits] = disk_waits();
  const std::lock_guard lock(mutex);
  waits.erase(position_);
}

// The text leaves out the time so far, so that a lasting stall is logged once.
std::optional<std::string> DiskWait::stalled(Duration at_least) {
  auto& [mutex, waits] = disk_waits();
  const std::lock_guard lock(mutex);
  if (waits.empty() || Clock::now() - waits.front()->began_ < at_least) return std::nullopt;
  return fmt::format(
      "the disk is stalled: an attempt to {} {} has not returned; check the node's disk, its load "
      "and dmesg",
      waits.front()->action_, waits.front()->path_);
}

}  // namespace polydra::core
