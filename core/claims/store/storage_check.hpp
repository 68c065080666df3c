#pragma once

#include "core/base/worker.hpp"
#include "core/claims/store/ledger.hpp"

namespace polydra::core {

/// Finds out whether a claim could be stored now, before a pod has to.
class StorageCheck {
 public:
  StorageCheck(const DriverFiles& files, Ledger& ledger)
      : files_(files), ledger_(ledger), job_([this] { check(); }) {}

  /// Starts a check if one is due, without waiting for it. Returns when the next is. For one
  /// thread.
  TimePoint tick();
  /// For any thread. Never waits.
  std::optional<Stall> stall();

 private:
  void check();

  const DriverFiles& files_;
  Ledger& ledger_;
  TimePoint checked_at_{};
  Guarded<std::optional<std::string>> failure_;
  BackgroundJob job_;
};

}  // namespace polydra::core
