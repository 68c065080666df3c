#pragma once

#include "controller/runtime/api.hpp"
#include "core/base/guarded.hpp"

namespace polydra::controller {

/// Holds a Lease, so that one of several controllers acts.
class Election {
 public:
  Election(core::ApiClient& client, ObjectName lease, Duration duration);

  /// Waits for the lead, and keeps renewing it. `on_lead` is called once, and must not block.
  /// Returns false when the lead is lost, and true when asked to stop.
  bool run(const std::function<void()>& on_lead, const std::stop_token& stop);
  /// After run, and after the last write. It spares the next leader the wait.
  void resign();

  /// False from well before anyone else may take over, also if this process was frozen meanwhile.
  [[nodiscard]] bool leads() const { return Clock::now() < leads_until_.load(); }
  /// Why the last attempt failed; empty if it did not.
  [[nodiscard]] std::string problem() const { return problem_.get(); }

 private:
  /// False if another holds it.
  bool try_to_hold(Api& api);
  [[nodiscard]] bool has_expired(const Json& spec);

  core::ApiClient& client_;
  const ObjectName lease_;
  const Duration duration_;
  const std::string identity_;
  std::atomic<TimePoint> leads_until_{};
  core::Guarded<std::string> problem_{"the Lease has not been read yet"};
  Json last_seen_;
  TimePoint last_changed_{};
};

}  // namespace polydra::controller
