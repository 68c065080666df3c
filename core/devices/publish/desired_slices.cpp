#include "core/devices/publish/desired_slices.hpp"

#include <algorithm>

#include "core/base/names.hpp"
#include "core/base/text.hpp"

namespace polydra::core {
namespace {

std::vector<Taint> taints_for(Health health, bool present, const PoolSpec& pool) {
  if (health == Health::healthy) return {};
  const bool evict = health == Health::unhealthy && pool.on_unhealthy == OnUnhealthy::evict;
  return {{.key = pool.driver + "/" + to_string(health),
           .effect = evict ? "NoExecute" : "NoSchedule",
           .value = present ? "" : vanished_taint_value}};
}

std::vector<CandidateDevice> candidates_in(const Snapshot& snapshot, const PoolSpec& pool,
                                           const Features& features) {
  std::vector<CandidateDevice> candidates;
  for (const auto& [device, present, health, replaced] : snapshot.devices) {
    auto taints = taints_for(health.health, present, pool);
    if (snapshot.is_excluded(device)) {
      // If the remaining devices are unusable as a set, the excluded one is published with a taint.
      // A claim for all devices then stays pending, instead of getting that unusable set.
      if (!snapshot.exclusion_breaks_set || !features.taints || device.secondary) continue;
      taints.push_back({.key = pool.driver + "/excluded", .effect = "NoSchedule"});
    }
    // A tainted device is never allocated, so it needs no counter to guard the devices it overlaps.
    const bool needs_counters = device.secondary && (taints.empty() || !device.consumes.empty());
    candidates.push_back({{device.name, device.attributes, device.capacities, std::move(taints),
                           device.shareable && features.sharing, device.consumes},
                          needs_counters});
  }
  return candidates;
}

/// What the operator should know about how this cluster treats the counters of these devices.
std::vector<std::string> counter_warnings(const Features& features) {
  if (features.counters == CounterLayout::dropped) {
    return {
        "this cluster drops shared counters, so partitions and other secondary devices are not "
        "offered; turn on the feature gate DRAPartitionableDevices"};
  }
  if (const auto& hazard = features.counter_hazard) return {hazard->effect + ". " + hazard->remedy};
  return {};
}

/// Returns the devices that overlap a held secondary device, such as a card whose partition was
/// allocated while counters were still published.
std::set<std::string> overlapped_by_held(const Snapshot& snapshot,
                                         const std::set<std::string>& held) {
  std::set<std::string> counters;
  for (const auto& known : snapshot.devices) {
    if (!known.device.secondary || !held.contains(known.device.name)) continue;
    for (const auto& consumed : known.device.consumes) counters.insert(consumed.first);
  }
  std::set<std::string> names;
  for (const auto& [counter, use] : snapshot.uses_of(counters)) {
    for (const auto& consumer : use.consumers) names.insert(consumer.first);
  }
  return names;
}

}  // namespace

bool lacks_counters(const Features& features) {
  return features.counter_hazard || features.counters == CounterLayout::dropped;
}

std::string slice_name(const PoolSpec& pool, std::size_t index) {
  auto name = fmt::format("{:05x}-{}-{}", index, pool.driver, pool.node_name)
                  .substr(0, max_subdomain_length - 8);
  while (!is_alphanumeric(name.back())) name.pop_back();
  return name + with_digest("", pool.driver + "/" + pool.node_name);
}

DesiredPool desired_pool(const Snapshot& snapshot, const PoolSpec& pool, const Features& features,
                         const std::set<std::string>& held) {
  if (!snapshot.offered) return {};
  auto candidates = candidates_in(snapshot, pool, features);
  DesiredPool desired;
  if (std::ranges::any_of(candidates,
                          [](const CandidateDevice& one) { return !one.device.consumes.empty(); }))
    desired.shortfalls = counter_warnings(features);
  const auto layout = lacks_counters(features) ? CounterLayout::dropped : features.counters;
  desired.slices =
      pack_into_slices(std::move(candidates), snapshot.counters, layout, desired.shortfalls);

  // Devices are withheld after packing, so that withholding one changes only its own slice.
  const auto withheld = snapshot.with_their_wholes([&](const KnownDevice& known) {
    return !features.taints && known.health.health != Health::healthy;
  });
  const auto in_use =
      lacks_counters(features) ? overlapped_by_held(snapshot, held) : std::set<std::string>();
  for (std::size_t i = 0; i < desired.slices.size(); ++i) {
    auto& slice = desired.slices[i];
    slice.name = slice_name(pool, i);
    slice.pool = {pool.node_name, 0, static_cast<std::int64_t>(desired.slices.size())};
    std::erase_if(slice.devices, [&](const SliceDevice& device) {
      return withheld.contains(device.name) || in_use.contains(device.name);
    });
  }
  if (!withheld.empty()) {
    desired.shortfalls.emplace_back(
        "this cluster drops device taints, so devices that are not healthy are withheld instead, "
        "and no pod is evicted; turn on the feature gate DRADeviceTaints, and before Kubernetes "
        "1.35 also the API resource.k8s.io/v1alpha3, without which that gate stops all scheduling");
  }
  return desired;
}

}  // namespace polydra::core
