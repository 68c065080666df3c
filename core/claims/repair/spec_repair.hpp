#pragma once

#include "core/base/backoff.hpp"
#include "core/base/worker.hpp"
#include "core/claims/context.hpp"

namespace polydra::core {

/// Keeps prepared claims' specs true to the live machine. The kubelet does not prepare again when a
/// container restarts, so no one else would notice a deleted spec or a renumbered device.
class SpecRepair {
 public:
  explicit SpecRepair(const ClaimContext& context);

  /// Only one agent at a time, or two releases would keep correcting each other's specs.
  void set_active(bool active);
  void check_all();
  /// For an entry of the spec directory; empty for all of them.
  void file_changed(const std::string& name);

 private:
  TimePoint step();
  /// False if it should be tried again.
  bool repair(const std::string& uid, std::vector<std::string>& problems);

  const ClaimContext& context_;
  std::atomic<bool> active_ = false;
  TimePoint next_full_check_{};
  Backoff retry_{100ms, 10s};
  log::WarningDeduper complaints_;

  std::mutex mutex_;
  bool all_wanted_ = true;
  std::set<std::string> touched_;
  std::set<std::string> adopted_files_;
  /// Only the worker's.
  std::set<std::string> suspect_;
  Worker worker_;
};

}  // namespace polydra::core
