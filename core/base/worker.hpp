// Background work. All of it runs on one pool of threads for the process, which grows while work
// is in progress and shrinks to one thread at rest. So a job that blocks delays no other job, and
// a job that waits for its next turn costs no thread.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "core/base/clock.hpp"
#include "core/base/log.hpp"

namespace polydra::core {

/// Names the calling thread for `top -H` and debuggers. Linux keeps the first 15 bytes.
void name_thread(const std::string& name);

/// Runs each of its jobs once, all at the same time. A job may outlive whoever asked for it, but
/// not this object, and must not throw.
class Tasks {
 public:
  explicit Tasks(std::string name = "task") : name_(std::move(name)) {}
  /// Asks the jobs to stop, and waits for them.
  ~Tasks();

  /// Throws std::system_error if the job needs a new thread and the node has none left.
  void run(std::function<void()> job);
  /// Returns once no job is running.
  void wait();

  [[nodiscard]] std::stop_token stop_token() const { return stop_.get_token(); }
  void request_stop() { stop_.request_stop(); }

 private:
  const std::string name_;
  std::stop_source stop_;
  std::mutex mutex_;
  std::condition_variable ended_;
  std::size_t running_ = 0;
};

/// Runs one step over and over, never twice at once: when woken, and when the step said that it is
/// next due. A step that throws is reported once and retried with back-off.
class Worker {
 public:
  using Step = std::function<TimePoint(const std::stop_token&)>;

  Worker() = default;
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { stop(); }

  /// This is apart from construction so that a step never meets a half-built owner.
  void start(std::string name, Step step);
  /// Asks a running step to stop, and waits for it. No step runs afterwards.
  void stop();

  /// Has a step begin within the delay, even if one is running now. A delay lets one step serve a
  /// burst of wakes. For any thread, at any time.
  void wake(Duration delay = {});

 private:
  friend class Scheduler;
  TimePoint run_step();

  std::string name_;
  Step step_;
  std::stop_source stop_;
  Backoff retry_{100ms, 10s};
  log::WarningDeduper failures_;

  // The scheduler's mutex guards these.
  TimePoint due_ = never;
  bool running_ = false;
};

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
