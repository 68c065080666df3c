#pragma once

#include "controller/runtime/api.hpp"
#include "core/base/guarded.hpp"

namespace polydra::controller {

/// Leader election by a Lease, so that only one of several replicas acts.
class Election {
 public:
  Election(core::ApiClient& client, ObjectName lease, Duration duration);

  /// Acquires the Lease, and keeps renewing it. `on_elected` is called once, and must not block.
  /// Returns false when the Lease is lost, and true when asked to stop.
  bool run(const std::function<void()>& on_elected, const std::stop_token& stop);
  /// Gives up the Lease, so that the next leader need not wait. Call it after the last write.
  void release();

  /// Turns false well before another replica may take over, even if this process was frozen.
  [[nodiscard]] bool is_leader() const { return Clock::now() < leader_until_.load(); }
  /// Why the last attempt failed; empty if it did not.
  [[nodiscard]] std::string problem() const { return problem_.get(); }

 private:
  /// Returns false if another replica holds the Lease.
  bool acquire_or_renew(Api& api);
  [[nodiscard]] bool has_expired(const Json& spec);

  core::ApiClient& client_;
  const ObjectName lease_;
  const Duration duration_;
  const std::string identity_;
  std::atomic<TimePoint> leader_until_{};
  core::Guarded<std::string> problem_{"the Lease has not been read yet"};
  Json last_seen_;
  TimePoint last_changed_{};
};

}  // namespace polydra::controller
