#include "core/kube/event_recorder.hpp"

#include "core/util/log.hpp"

namespace polydra::core {

EventRecorder::EventRecorder(Cluster& cluster) : cluster_(cluster) {
  worker_.start("recording an event", [this](const auto& stop) { return flush(stop); });
}

void EventRecorder::record(NodeEvent event) {
  constexpr std::size_t most_queued = 256;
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
  try {
    cluster_.record(*sending_, {after(30s), stop});
  } catch (const ApiError& error) {
    if (error.status() >= 500 || error.status() == 429 || error.status() == 401) throw;
    if (!std::exchange(refused_before_, true)) {
      log::warn("health changes get no Kubernetes Event: {}", error.what());
    }
  }
  sending_.reset();
  return Clock::now();
}

}  // namespace polydra::core
