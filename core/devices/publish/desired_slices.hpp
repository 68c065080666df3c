#pragma once

#include "core/devices/inventory/snapshot.hpp"
#include "core/devices/publish/scheduler_bugs.hpp"
#include "core/devices/publish/slice_layout.hpp"
#include "core/model/settings/config.hpp"

namespace polydra::core {

/// The optional fields that the API server stores. It silently drops those whose gate is off.
struct Features {
  bool taints = true;
  bool sharing = true;
  CounterLayout counters = CounterLayout::own_slices;
  std::optional<KubernetesVersion> version{};
  /// Why no counters may be published although the server would keep them.
  std::optional<SchedulerBug> counter_hazard{};
};

struct PoolSpec {
  std::string driver;
  std::string node_name;
  OnUnhealthy on_unhealthy = OnUnhealthy::taint;
};

/// Names sort by index, which is the order of allocation, and are the same in every agent.
std::string slice_name(const PoolSpec& pool, std::size_t index);

struct DesiredPool {
  /// The pool generation is not set, because it depends on what is already published.
  std::vector<Slice> slices{};
  /// Warnings about devices or fields that could not be published.
  std::vector<std::string> shortfalls{};
};

/// Whether devices that overlap are published without the counters that would say so.
bool lacks_counters(const Features& features);

/// `held` names the devices that claims hold. It matters only if lacks_counters(features).
DesiredPool desired_pool(const Snapshot& snapshot, const PoolSpec& pool, const Features& features,
                         const std::set<std::string>& held = {});

}  // namespace polydra::core
