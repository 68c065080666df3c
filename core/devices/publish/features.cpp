#include "core/devices/publish/features.hpp"

#include <algorithm>

namespace polydra::core {
namespace {

constexpr std::size_t probe_index = 0xfffff;

template <class Test>
bool is_dropped(const Slice& sent, const Slice& stored, const Test& has) {
  return std::ranges::any_of(sent.devices, has) && std::ranges::none_of(stored.devices, has);
}

}  // namespace

bool has_counters(const Snapshot& snapshot) {
  return snapshot.offered && std::ranges::any_of(snapshot.devices, [](const KnownDevice& known) {
           return !known.device.consumes.empty();
         });
}

bool needs_features(const Snapshot& snapshot) {
  const auto needs_one = [](const KnownDevice& known) {
    return known.health.health != Health::healthy || known.device.shareable;
  };
  return has_counters(snapshot) ||
         (snapshot.offered &&
          (snapshot.exclusion_breaks_set || !snapshot.notices.empty() ||
           !snapshot.cordons.empty() || std::ranges::any_of(snapshot.devices, needs_one)));
}

Features probe_features(Cluster& cluster, const PoolSpec& pool, const CallContext& call) {
  const Amounts counters{{"probe/probe", 1}};
  Slice probe{.name = slice_name(pool, probe_index),
              .pool = {pool.node_name, 1, 1},
              .devices = {{.name = "probe",
                           .taints = {{"probe", "NoSchedule"}},
                           .shareable = true,
                           .consumes = counters}},
              .counters = counters};
  const auto version = cluster.server_version(call);
  const auto dry_run_with = [&](CounterLayout layout) {
    Features features{.counters = layout, .version = version};
    note_dropped(
        features, probe,
        cluster.write(probe, {pool.driver, pool.node_name}, Cluster::Write::dry_run, call));
    // A server that takes counters beside devices predates the crash, whatever its version says.
    if (features.counters != CounterLayout::dropped &&
        (version || layout == CounterLayout::own_slices))
      features.counter_hazard = counter_panic(version);
    return features;
  };
  try {
    return dry_run_with(CounterLayout::with_devices);
  } catch (const ApiError& error) {
    if (error.status() != 422) throw;
  }
  probe.counters.clear();
  return dry_run_with(CounterLayout::own_slices);
}

bool probe_notices(Cluster& cluster, const PoolSpec& pool, const CallContext& call) {
  const Slice probe{.name = slice_name(pool, probe_index),
                    .pool = {pool.node_name, 1, 1},
                    .devices = {{.name = "probe", .taints = {{"probe", "None"}}}}};
  try {
    return cluster.write(probe, {pool.driver, pool.node_name}, Cluster::Write::dry_run, call)
               .devices == probe.devices;
  } catch (const ApiError& error) {
    if (error.status() != 422) throw;
    return false;
  }
}

bool note_dropped(Features& features, const Slice& sent, const Slice& stored) {
  const bool taints =
      is_dropped(sent, stored, [](const auto& device) { return !device.taints.empty(); });
  const bool sharing =
      is_dropped(sent, stored, [](const auto& device) { return device.shareable; });
  const bool counters =
      (!sent.counters.empty() && stored.counters.empty()) ||
      is_dropped(sent, stored, [](const auto& device) { return !device.consumes.empty(); });
  if (taints) features.taints = false;
  if (sharing) features.sharing = false;
  if (counters) features.counters = CounterLayout::dropped;
  return taints || sharing || counters;
}

}  // namespace polydra::core
