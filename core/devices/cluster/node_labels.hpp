#pragma once

#include "core/base/degradation.hpp"
#include "core/devices/cluster/cluster.hpp"

namespace polydra::core {

/// This Node's labels. The thread that polls them starts only when a backend first wants them.
class NodeLabels {
 public:
  /// Without a cluster there are none.
  NodeLabels(Cluster* cluster, std::function<void()> on_change);

  /// Nothing until they have been read.
  std::optional<TextMap> get();
  /// Like get, but starts reading them. The first call waits briefly for that.
  std::optional<TextMap> want();
  void stop();

 private:
  TimePoint refresh(const std::stop_token& stop);

  Cluster* const cluster_;
  std::function<void()> on_change_;
  std::mutex mutex_;
  bool may_start_ = cluster_ != nullptr;
  std::condition_variable read_;
  std::optional<TextMap> labels_;
  Degradation unread_{"the reading of the node's labels"};
  Worker worker_;
};

}  // namespace polydra::core
