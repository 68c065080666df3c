#include "core/status/pod_resources_cache.hpp"

#include "core/base/error.hpp"

namespace polydra::core {
namespace {

constexpr auto interval = 10s;
// The kubelet lists a claim only once it has our answer, and one look serves a burst of pods.
constexpr auto settling_time = 500ms;
// Outlasts a restart of the kubelet, during which pods keep their devices.
constexpr auto listing_lifetime = 1min;
constexpr auto usual_kubelet_restart = 30s;

}  // namespace

PodResourcesCache::PodResourcesCache(const Config& config, std::function<bool()> are_expected,
                                     std::function<void()> on_change)
    : config_(config),
      lister_(config.kubernetes.kubelet_dir),
      are_expected_(std::move(are_expected)),
      on_change_(std::move(on_change)) {}

void PodResourcesCache::start() {
  if (config_.mode == Mode::standalone) return;
  worker_.start("asking the kubelet who has devices", [this](const auto&) { return refresh(); });
}

void PodResourcesCache::refresh_soon() { worker_.wake(settling_time); }

TimePoint PodResourcesCache::refresh() {
  PodListing found;
  try {
    if (are_expected_()) found = lister_.list(after(2s));
    expiry_ = after(listing_lifetime);
    failing_since_ = never;
    unlisted_.end();
  } catch (const Error& error) {
    log::debug("cannot list the containers that have devices: {}", error.what());
    failing_since_ = std::min(failing_since_, Clock::now());
    if (Clock::now() - failing_since_ >= usual_kubelet_restart) {
      unlisted_.begin(fmt::format("devices are shown without their containers: {}", error.what()));
    }
    if (Clock::now() < expiry_) found = latest_.get();
  }
  if (latest_.set(found) != found) on_change_();
  return after(interval);
}

}  // namespace polydra::core
