#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>

#include "core/backend/protocol.hpp"
#include "core/base/clock.hpp"
#include "core/base/error.hpp"

namespace polydra::core {

/// The calls of a backend that is open, for any thread. Each throws with the backend's reason if it
/// fails. `Backend` makes them in the backend's process.
class BackendApi {
 public:
  virtual ~BackendApi() = default;

  [[nodiscard]] virtual const std::string& name() const = 0;
  [[nodiscard]] virtual const Description& description() const = 0;
  [[nodiscard]] bool offers(const std::string& call) const {
    return description().calls.contains(call);
  }

  virtual ClaimEdits edits(const ClaimDevices& devices) = 0;
  virtual void prepare(const ClaimDevices& devices) = 0;
  virtual void unprepare(const ClaimDevices& devices) = 0;
  virtual std::vector<ClaimDevices> adopt() = 0;
  virtual std::vector<Reading> telemetry(const std::vector<Usage>& usages) = 0;
  virtual TextMap labels() = 0;
  virtual std::int64_t affinity(const std::vector<std::string>& hardware_ids) = 0;

  /// Why its process is dead or dying, if it is.
  virtual std::optional<std::string> exit_reason() = 0;
  /// The calls that it may have died of: the one that crashed or hung, or else all in flight.
  virtual std::set<MessageKind> suspects() = 0;
};

/// Holds a driver's backend while it works, and the reason while it does not.
class BackendSlot {
 public:
  void fill(std::shared_ptr<BackendApi> backend) {
    const std::lock_guard lock(mutex_);
    backend_ = std::move(backend);
    is_released = false;
    filled_.notify_all();
  }

  void vacate(std::string reason) {
    const std::lock_guard lock(mutex_);
    backend_.reset();
    reason_ = std::move(reason);
  }

  /// Returns null while it is down.
  std::shared_ptr<BackendApi> get() {
    const std::lock_guard lock(mutex_);
    return is_working() ? backend_ : nullptr;
  }

  /// Throws with the reason if it is still down at the deadline.
  std::shared_ptr<BackendApi> wait(TimePoint deadline, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    if (filled_.wait_until(lock, stop, deadline, [&] { return is_working(); })) return backend_;
    throw Error("{}", backend_ ? "the backend's process has just died" : reason_);
  }

  /// Whether the backend, as last described, has an unprepare. True if it never was described.
  std::atomic<bool> cleans_up = true;
  /// Whether it is down because a command has had it closed.
  std::atomic<bool> is_released = false;

 private:
  [[nodiscard]] bool is_working() const { return backend_ && !backend_->exit_reason(); }

  std::mutex mutex_;
  std::condition_variable_any filled_;
  std::shared_ptr<BackendApi> backend_;
  std::string reason_ = "the backend has not started yet";
};

}  // namespace polydra::core
