#pragma once

#include <deque>

#include "core/kube/cluster.hpp"
#include "core/util/worker.hpp"

namespace polydra::core {

/// Posts Events off the caller's thread, and keeps the latest ones through an outage.
class EventRecorder {
 public:
  /// Without a cluster it drops them.
  explicit EventRecorder(Cluster* cluster);

  void record(Event event);

 private:
  TimePoint flush(const std::stop_token& stop);

  Cluster* const cluster_;
  std::mutex mutex_;
  std::deque<Event> queue_;
  std::optional<Event> sending_;

  Worker worker_;
};

}  // namespace polydra::core
