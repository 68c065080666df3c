#include "core/kube/event_recorder.hpp"

namespace polydra::core {

EventRecorder::EventRecorder(Cluster* cluster) : cluster_(cluster) {
  if (cluster_ == nullptr) return;
  worker_.start("recording an event", [this](const auto& stop) { return flush(stop); });
}

void EventRecorder::record(Event event) {
  constexpr std::size_t most_queued = 256;
  if (cluster_ == nullptr) return;
  const std::lock_guard lock(mutex_);
  if (queue_.size() == most_queued) queue_.pop_front();
  queue_.push_back(std::move(event));
  worker_.wake();
}

TimePoint EventRecorder::flush(const std::stop_token& stop) {
  if (!sending_) {
    const std::lock_guard lock(mutex_);
    if (queue_.empty()) return never;
    sending_ = std::move(queue_.front());
    queue_.pop_front();
  }
  cluster_->record(*sending_, {after(30s), stop});
  sending_.reset();
  return Clock::now();
}

}  // namespace polydra::core
