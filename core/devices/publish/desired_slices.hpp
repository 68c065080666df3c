// Decides which ResourceSlices a driver should have, and which of them each device goes into.
#pragma once

#include "core/devices/inventory/snapshot.hpp"
#include "core/devices/publish/scheduler_bugs.hpp"
#include "core/model/replicas.hpp"
#include "core/model/settings/config.hpp"
#include "core/model/slice.hpp"

namespace polydra::core {

/// The API allows 128, but only 64 if any has a taint. Adding a taint must not move devices.
inline constexpr std::size_t devices_per_slice = 64;

enum class CounterLayout {
  /// The API server drops counters, because the feature gate DRAPartitionableDevices is off.
  dropped,
  /// Up to Kubernetes 1.34, counters are in the same slice as the devices that consume them.
  with_devices,
  /// From 1.35, counters are in slices that have no devices.
  own_slices,
};

struct CandidateDevice {
  SliceDevice device;
  bool secondary = false;
};

/// Returns slices with only their devices and counters filled in. Where counters cannot express an
/// overlap, secondary devices are left out, since they would look independent of the primary ones.
/// If the API's limits are the cause, a warning is added.
std::vector<Slice> pack_into_slices(std::vector<CandidateDevice> candidates, const Amounts& totals,
                                    CounterLayout layout, std::vector<std::string>& warnings);

/// The optional fields that the API server stores. It silently drops those whose gate is off.
struct Features {
  bool taints = true;
  bool sharing = true;
  CounterLayout counters = CounterLayout::own_slices;
  std::optional<KubernetesVersion> version{};
  /// Why no counters may be published although the server would keep them.
  std::optional<SchedulerBug> counter_hazard{};
  /// Whether it knows the taint effect None. This is probed only once a device has a notice.
  std::optional<bool> notices{};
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
  std::vector<std::string> warnings{};
  /// Something is published in this way only until a claim is released.
  bool waits_for_claims = false;
};

/// Whether devices that overlap are published without the counters that would say so.
bool lacks_counters(const Features& features);

/// Whether what is published may depend on what claims hold.
bool depends_on_holdings(const Snapshot& snapshot, const Features& features);

DesiredPool desired_pool(const Snapshot& snapshot, const PoolSpec& pool, const Features& features,
                         const Holdings& held = {});

}  // namespace polydra::core
