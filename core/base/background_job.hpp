#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>

#include "core/base/worker.hpp"

namespace polydra::core {

/// A job that a disk or a lock may hold up indefinitely, for callers that must not be held up with
/// it. It runs once at a time, and must not throw.
class BackgroundJob {
 public:
  explicit BackgroundJob(std::function<void()> job) : job_(std::move(job)) {}

  /// Requests that come during a run cause one more run.
  void request() { run({}); }
  /// Requests a run and waits for it, until the run in progress is `timeout` old. So only the first
  /// callers wait for a job that is stuck.
  void run(Duration timeout);
  /// Waits for every run that has been requested.
  void finish() { runs_.wait(); }

 private:
  void work();

  const std::function<void()> job_;
  std::mutex mutex_;
  std::condition_variable ended_;
  std::uint64_t requested_ = 0;
  std::uint64_t done_ = 0;
  TimePoint began_{};
  Tasks runs_{"disk"};
};

}  // namespace polydra::core
