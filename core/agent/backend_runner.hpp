#pragma once

#include "core/agent/drivers.hpp"
#include "core/agent/rivals.hpp"
#include "core/agent/suspension.hpp"
#include "core/backend/supervisor/release.hpp"
#include "core/devices/cluster/node_labels.hpp"
#include "core/devices/maintenance/node_requests.hpp"

namespace polydra::core {

/// Keeps one NAME.so running and scanned, through crashes, replacement, release and removal.
class BackendRunner {
 public:
  /// Goes no further than describing until admitted, so that a wrong setting can stop the agent
  /// before it has touched anything.
  BackendRunner(std::string name, const Config& config, Drivers& drivers, NodeLabels& labels,
                const NodeRequests& requests, PathWatcher& watcher);
  ~BackendRunner();

  /// The driver name that it wants at once, if it has said by the deadline. One that yields to
  /// rivals takes its name only when it has found none. Throws ConfigError.
  std::optional<std::string> wait_until_described(TimePoint deadline);
  void admit();

  /// The directory has changed: restarts if its own file has, and retries at once if it is failing.
  void recheck_file();
  void scan_soon();
  void release_may_be_requested() { worker_.wake(); }
  void rollout_may_have_changed();
  void rivals_may_have_changed();
  /// Matters only while the backend is suspended, since a process notices that for itself.
  void hardware_may_have_changed();

  struct Status {
    std::string problem;
    /// False for a file that is no backend at all, which no pod can be waiting for.
    bool blocks_readiness = true;
    /// The backend is closed on purpose, and so does not count as down.
    bool is_idle = false;
  };
  std::optional<Status> status();
  /// What the last scan found wrong, short of failing.
  [[nodiscard]] std::vector<std::string> notes() const { return notes_.get(); }
  /// Returns nothing while it is removed or disabled.
  std::optional<BackendReport> report();

 private:
  TimePoint step(const std::stop_token& stop);
  [[nodiscard]] fs::path current_file() const { return backend_file(config_.backend_dir, name_); }
  void follow_file();
  void load(const std::stop_token& stop);
  /// Returns when to look again if a rival or a rollout keeps the backend from being open.
  std::optional<TimePoint> idle_if_needed();
  /// `withdraw` tells its drivers. It is called once for each `message`.
  TimePoint stay_idle(const std::string& message, const std::function<void()>& withdraw);
  Driver& install();
  void open();
  TimePoint scan();
  [[nodiscard]] TimePoint next_poll() const;
  /// Ends the process of a backend without hardware, or returns when that may be possible.
  TimePoint suspend_if_unused(const ScanOutcome& outcome);
  void resume_if_needed(const std::stop_token& stop);
  /// Begins to close the backend, which has not failed. `why` completes "backend NAME".
  void begin_closing(const std::string& why);
  /// Returns when to look again if the backend is being closed, or has to stay closed.
  std::optional<TimePoint> close_if_wanted();
  void report_failure(std::string problem);
  void unload();
  void set_status(std::optional<Status> status);

  const std::string name_;
  const Config& config_;

  Drivers& drivers_;
  NodeLabels& labels_;
  const NodeRequests& requests_;
  std::atomic<bool> yields_ = false;
  /// Another backend has the driver name that this one would have.
  std::atomic<bool> gave_way_ = false;
  std::atomic<bool> keeps_open_ = false;
  std::atomic<bool> admitted_ = false;
  std::atomic<bool> retry_now_ = false;
  std::atomic<bool> prompted_ = false;
  /// The process has been ended for lack of hardware. All else is as if the backend were open.
  std::atomic<bool> is_suspended_ = false;
  Guarded<std::vector<std::string>> notes_;

  // Only the worker uses these.
  fs::path file_;
  BackendUse use_{config_.state_dir, name_};
  RivalWatch rivals_{config_, name_};
  Suspension suspension_;
  bool is_released_ = false;
  /// While its last calls end, when to close it regardless.
  std::optional<TimePoint> close_by_;
  std::optional<BackendSettings> settings_;
  Driver* driver_ = nullptr;
  Backoff restart_{100ms, 15s};
  Backoff rescan_{100ms, 10s};
  TimePoint restart_at_{};
  TimePoint scanned_at_{};
  TimePoint working_since_ = never;
  std::optional<bool> had_devices_;
  log::WarningDeduper failures_;
  log::WarningDeduper problems_;
  Degradation slow_to_notice_{"prompt notice of the changes of backend " + name_};

  // Written by the worker, under the mutex.
  std::mutex mutex_;
  std::condition_variable described_;
  std::optional<FileStamp> stamp_;
  std::shared_ptr<Backend> backend_;
  std::optional<Status> status_;
  bool tried_ = false;
  std::optional<std::string> wanted_driver_;
  std::string version_;
  std::int64_t restarts_ = 0;
  std::exception_ptr config_error_;
  Worker worker_;
};

}  // namespace polydra::core
