#include "core/publishing/desired_slices.hpp"

#include <algorithm>

#include "core/model/names.hpp"
#include "core/util/text.hpp"

namespace polydra::core {
namespace {

std::vector<Taint> taints_for(Health health, bool present, const PoolSpec& pool) {
  if (health == Health::healthy) return {};
  const bool evict = health == Health::unhealthy && pool.on_unhealthy == OnUnhealthy::evict;
  return {{.key = pool.driver + "/" + to_string(health),
           .effect = evict ? "NoExecute" : "NoSchedule",
           .value = present ? "" : vanished_taint_value}};
}

}  // namespace

std::string slice_name(const PoolSpec& pool, std::size_t index) {
  auto name = fmt::format("{:05x}-{}-{}", index, pool.driver, pool.node_name)
                  .substr(0, max_subdomain_length - 8);
  while (!is_alphanumeric(name.back())) name.pop_back();
  return name + with_digest("", pool.driver + "/" + pool.node_name);
}

DesiredPool desired_pool(const Snapshot& snapshot, const PoolSpec& pool, Features features) {
  if (!snapshot.offered) return {};
  std::vector<Offer> offers;
  for (const auto& [device, present, health, replaced] : snapshot.devices) {
    if (snapshot.is_excluded(device)) continue;
    offers.push_back({{device.name, device.attributes, device.capacities,
                       taints_for(health.health, present, pool),
                       device.shareable && features.sharing, device.consumes},
                      device.secondary});
  }
  DesiredPool desired;
  desired.slices =
      lay_out(std::move(offers), snapshot.counters, features.counters, desired.shortfalls);

  // After the layout, so that withholding a device changes no slice but its own.
  const auto withheld = snapshot.with_their_wholes([&](const KnownDevice& known) {
    return !features.taints && known.health.health != Health::healthy;
  });
  for (std::size_t i = 0; i < desired.slices.size(); ++i) {
    auto& slice = desired.slices[i];
    slice.name = slice_name(pool, i);
    slice.pool = {pool.node_name, 0, static_cast<std::int64_t>(desired.slices.size())};
    std::erase_if(slice.devices,
                  [&](const SliceDevice& device) { return withheld.contains(device.name); });
  }
  if (!withheld.empty()) {
    desired.shortfalls.emplace_back(
        "this cluster drops device taints, so devices that are not healthy are withheld instead, "
        "and no pod is evicted; turn on the feature gate DRADeviceTaints");
  }
  return desired;
}

}  // namespace polydra::core
