#pragma once

#include "core/base/degradation.hpp"
#include "core/base/guarded.hpp"
#include "core/base/worker.hpp"
#include "core/frontends/kubelet/pod_resources.hpp"
#include "core/model/claim.hpp"
#include "core/model/settings/config.hpp"

namespace polydra::core {

/// The kubelet's latest list of which container has which device. It is thread-safe.
class PodResourcesCache {
 public:
  /// The kubelet is asked only while `are_expected` says so.
  PodResourcesCache(const Config& config, std::function<bool()> are_expected,
                    std::function<void()> on_change);

  void start();
  void stop() { worker_.stop(); }

  /// Returns empty once the kubelet has not answered for a minute.
  [[nodiscard]] PodListing listing() const { return latest_.get(); }
  [[nodiscard]] std::vector<Assignment> get() const { return listing().assignments; }
  void refresh_soon();

 private:
  TimePoint refresh();

  const Config& config_;
  PodLister lister_;
  const std::function<bool()> are_expected_;
  const std::function<void()> on_change_;
  Guarded<PodListing> latest_;
  TimePoint expiry_{};
  TimePoint failing_since_ = never;
  Degradation unlisted_{"the kubelet's list of containers"};
  Worker worker_;
};

}  // namespace polydra::core
