#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "core/base/clock.hpp"

namespace polydra::core {

/// A thread that runs one step over and over: when woken, and when the step said it is next due.
/// A step that throws is reported once and retried with back-off.
class Worker {
 public:
  using Step = std::function<TimePoint(const std::stop_token&)>;

  /// Apart from construction, so that a step never meets a half-built owner.
  /// `last` runs on the same thread once it has been asked to stop.
  void start(
      std::string name, Step step, std::function<void()> last = [] {});
  void stop();

  /// From any thread, at any time. Wakes that come during a step cause one more step.
  void wake();

 private:
  void run(const std::string& name, const Step& step, const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any woken_;
  bool wanted_ = false;
  std::jthread thread_;
};

/// A thread for each job at once, which may outlive whoever asked for the job but not this object.
/// Threads linger for the next job, and the last one stays.
class Tasks {
 public:
  /// Asks the jobs to stop, and waits for them.
  ~Tasks();

  void run(std::function<void()> job);
  [[nodiscard]] std::stop_token stop_token() const { return stop_.get_token(); }

  void request_stop() { stop_.request_stop(); }

 private:
  static constexpr auto linger = 2s;
  void attend();

  std::stop_source stop_;
  std::mutex mutex_;
  std::condition_variable offered_;
  std::condition_variable ended_;
  std::deque<std::function<void()>> jobs_;
  std::size_t threads_ = 0;
  std::size_t waiting_ = 0;
  bool ending_ = false;
};

}  // namespace polydra::core
