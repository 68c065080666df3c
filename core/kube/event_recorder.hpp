#pragma once

#include <deque>

#include "core/kube/cluster.hpp"
#include "core/util/worker.hpp"

namespace polydra::core {

/// Posts Events off the caller's thread, and keeps the latest ones through an outage.
class EventRecorder {
 public:
  explicit EventRecorder(Cluster& cluster);

  void record(NodeEvent event);

 private:
  TimePoint flush(const std::stop_token& stop);

  Cluster& cluster_;
  std::mutex mutex_;
  std::deque<NodeEvent> queue_;
  std::optional<NodeEvent> sending_;
  bool refused_before_ = false;
  Worker worker_;
};

}  // namespace polydra::core
