#include "core/devices/cluster/node_labels.hpp"

#include "core/base/clock.hpp"

namespace polydra::core {

NodeLabels::NodeLabels(Cluster* cluster, std::function<void()> on_change)
    : cluster_(cluster), on_change_(std::move(on_change)) {
  if (cluster_ == nullptr) labels_.emplace();
}

std::optional<TextMap> NodeLabels::want() {
  std::unique_lock lock(mutex_);
  if (may_start_) {
    worker_.start("reading the node's labels",
                  unread_.while_failing("backends cannot follow the node's labels",
                                        [this](const auto& stop) { return refresh(stop); }));
    may_start_ = false;
    read_.wait_for(lock, 1500ms, [&] { return labels_.has_value(); });
  }
  return labels_;
}

void NodeLabels::stop() {
  std::unique_lock lock(mutex_);
  may_start_ = false;
  lock.unlock();
  worker_.stop();
}

std::optional<TextMap> NodeLabels::get() {
  const std::lock_guard lock(mutex_);
  return labels_;
}

// The Node is polled, since a watch needs permission to list Nodes and brings every status update.
TimePoint NodeLabels::refresh(const std::stop_token& stop) {
  const auto labels = cluster_->node({after(30s), stop}).labels;
  std::unique_lock lock(mutex_);
  const bool changed = std::exchange(labels_, labels) != labels;
  lock.unlock();
  read_.notify_all();
  if (changed) on_change_();
  return after(jittered(60s));
}

}  // namespace polydra::core
