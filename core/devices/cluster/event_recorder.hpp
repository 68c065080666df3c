#pragma once

#include <deque>

#include "core/base/clock.hpp"
#include "core/base/worker.hpp"
#include "core/devices/cluster/cluster.hpp"
#include "core/devices/inventory/snapshot.hpp"

namespace polydra::core {

/// The Event is about the Node unless the caller sets a pod. It covers `others` more devices.
Event health_event(const std::string& driver, const KnownDevice& known, std::size_t others = 0);

struct HealthChange {
  const KnownDevice* known;
  std::size_t others = 0;
};

/// Returns a change for each device whose health differs, but not for a partition or tray that only
/// follows its chip. Many devices with the same new health are summarized in one change.
std::vector<HealthChange> health_changes(const Snapshot& before, const Snapshot& now);

/// An Event for each cordon that has been set, changed or lifted.
std::vector<Event> cordon_events(const std::string& driver, const Snapshot& before,
                                 const Snapshot& now);

/// Posts Events off the caller's thread, and keeps the latest ones through an outage. An Event that
/// fails waits behind those that have failed less often, so that it holds up no other.
class EventRecorder {
 public:
  /// Without a cluster it drops them.
  explicit EventRecorder(Cluster* cluster);

  void record(Event event);

  /// Why Events cannot be written at present. Empty unless one that has failed is still waiting.
  /// From any thread.
  [[nodiscard]] std::string problem() const;

 private:
  struct Waiting {
    Event event;
    TimePoint since = Clock::now();
    int failures = 0;
    /// Whether another Event has got through since this one first failed.
    bool overtaken = false;
    int failures_since_overtaken = 0;
  };

  TimePoint flush(const std::stop_token& stop);
  void note_success();
  void note_failure(Waiting waiting, const Error& error);
  void enqueue(Waiting waiting);

  Cluster* const cluster_;
  mutable std::mutex mutex_;
  /// The oldest first.
  std::deque<Waiting> queue_;
  std::string problem_;
  /// Only an Event's first attempt is made sooner.
  TimePoint retry_at_{};
  Backoff retry_{100ms, 10s};
  /// The HTTP statuses that the log has told of, with 0 for no answer.
  std::set<long> warned_;

  Worker worker_;
};

}  // namespace polydra::core
