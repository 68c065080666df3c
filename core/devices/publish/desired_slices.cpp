#include "core/devices/publish/desired_slices.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>

#include "core/base/names.hpp"
#include "core/base/text.hpp"
#include "core/devices/publish/slice_states.hpp"

namespace polydra::core {
namespace {

constexpr std::size_t counters_per_slice_with_devices = 32;
constexpr std::size_t consumptions_per_slice = 1024;
constexpr std::size_t sets_per_slice = 8;
constexpr std::size_t counters_per_set = 32;
constexpr std::size_t sets_per_device = 2;

using LinkedDevices = std::vector<CandidateDevice>;

/// Splits the devices into connected components, where a shared counter set connects two devices.
/// The components are in the order of their first members.
std::vector<LinkedDevices> link_by_counter_set(std::vector<CandidateDevice> candidates) {
  boost::disjoint_sets_with_storage<> sets(candidates.size());
  std::map<std::string, std::size_t> first_user;
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    for (const auto& set : by_set(candidates[i].device.consumes)) {
      sets.union_set(i, first_user.emplace(set.first, i).first->second);
    }
  }
  std::vector<LinkedDevices> components;
  std::map<std::size_t, std::size_t> positions;
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    const auto position = positions.emplace(sets.find_set(i), components.size()).first->second;
    components.resize(std::max(components.size(), position + 1));
    components[position].push_back(std::move(candidates[i]));
  }
  return components;
}

Slice as_slice(const LinkedDevices& component, const Amounts& totals) {
  Slice slice;
  for (const auto& candidate : component) {
    slice.devices.push_back(candidate.device);
    for (const auto& consumed : candidate.device.consumes) {
      slice.counters[consumed.first] = counter_total(totals, consumed.first);
    }
  }
  return slice;
}

std::size_t consumptions(const Slice& slice) {
  std::size_t count = 0;
  for (const auto& device : slice.devices) count += device.consumes.size();
  return count;
}

bool fit_together(const Slice& a, const Slice& b) {
  return a.devices.size() + b.devices.size() <= devices_per_slice &&
         a.counters.size() + b.counters.size() <= counters_per_slice_with_devices &&
         consumptions(a) + consumptions(b) <= consumptions_per_slice;
}

bool can_be_expressed(const Slice& component, CounterLayout layout) {
  if (layout == CounterLayout::dropped) return component.counters.empty();
  if (layout == CounterLayout::with_devices) return fit_together(component, {});
  const auto sets = by_set(component.counters);
  return std::ranges::all_of(
             sets, [](const auto& set) { return set.second.size() <= counters_per_set; }) &&
         std::ranges::all_of(component.devices, [](const SliceDevice& device) {
           return by_set(device.consumes).size() <= sets_per_device;
         });
}

std::string explain_fallback(const LinkedDevices& component) {
  return fmt::format(
      "the {} devices that share counters with {} exceed the API's limits, so only the primary "
      "ones are offered",
      component.size(), component[0].device.name);
}

void pack(std::vector<Slice>& slices, const Slice& part) {
  if (slices.empty() || !fit_together(slices.back(), part)) slices.emplace_back();
  auto& slice = slices.back();
  slice.devices.insert(slice.devices.end(), part.devices.begin(), part.devices.end());
  slice.counters.insert(part.counters.begin(), part.counters.end());
}

void append_counter_slices(std::vector<Slice>& slices, const Amounts& counters) {
  std::size_t placed = 0;
  for (const auto& [set, members] : by_set(counters)) {
    if (placed++ % sets_per_slice == 0) slices.emplace_back();
    for (const auto& [name, total] : members) slices.back().counters[set + "/" + name] = total;
  }
}

std::vector<Taint> taints_for(Health health, bool present, const PoolSpec& pool) {
  if (health == Health::healthy) return {};
  const bool evict = health == Health::unhealthy && pool.on_unhealthy == OnUnhealthy::evict;
  return {{.key = pool.driver + "/" + to_string(health),
           .effect = evict ? "NoExecute" : "NoSchedule",
           .value = present ? "" : vanished_taint_value}};
}

std::int64_t replica_number_of(const SliceDevice& device) {
  const auto found = device.attributes.find(replica_attribute);
  return found == device.attributes.end() ? 0 : parse_int(found->second.text).value_or(0);
}

// The scheduler takes the first that are free. With every device's first replica before any second
// one, pods spread over the devices, and a request for several tends to get different ones.
bool is_allocated_before(const SliceDevice& a, const SliceDevice& b) {
  const auto first = replica_number_of(a);
  const auto second = replica_number_of(b);
  return first != second ? first < second : ::strverscmp(a.name.c_str(), b.name.c_str()) < 0;
}

CandidateDevice as_replica(CandidateDevice candidate, const std::string& name) {
  auto& device = candidate.device;
  const auto number = replica_number(name, device.name).value_or(0);
  device.name = name;
  device.attributes[replica_attribute] = {Attribute::Type::integer, std::to_string(number)};
  device.capacities.erase(shares_capacity);
  device.shareable = false;
  device.policies.clear();
  return candidate;
}

bool is_excluded_and_unhealthy(const KnownDevice& known, const Snapshot& snapshot) {
  return known.health.health == Health::unhealthy && snapshot.is_excluded(known.device);
}

/// Only the taint of a published device can evict its holders, so this overrides an exclusion.
bool is_published_for_eviction(const KnownDevice& known, const Snapshot& snapshot,
                               const Holdings& held) {
  return is_excluded_and_unhealthy(known, snapshot) && held.contains(known.device.name);
}

/// Returns nothing for a device that is not published at all.
std::optional<CandidateDevice> candidate_for(const KnownDevice& known, const Snapshot& snapshot,
                                             const PoolSpec& pool, const Features& features,
                                             const Holdings& held) {
  const auto& device = known.device;
  auto taints = taints_for(known.health.health, known.present, pool);
  if (snapshot.is_excluded(device)) {
    // If the remaining devices are unusable as a set, the excluded one is published with a taint.
    // A claim for all devices then stays pending, instead of getting that unusable set.
    const bool completes_set = snapshot.exclusion_breaks_set && !device.secondary;
    if (!features.taints || !(completes_set || is_published_for_eviction(known, snapshot, held)))
      return std::nullopt;
    taints.push_back({.key = pool.driver + "/excluded", .effect = "NoSchedule"});
  }
  if (snapshot.cordon_of(device) != nullptr)
    taints.push_back({.key = pool.driver + "/cordoned", .effect = "NoSchedule"});
  // A tainted device is never allocated, so it needs no counter to guard the devices it overlaps.
  const bool needs_counters = device.secondary && (taints.empty() || !device.consumes.empty());
  if (features.taints && features.notices.value_or(false)) {
    for (const auto& [name, notice] : snapshot.notices_of(device))
      taints.push_back({.key = pool.driver + "/" + name, .effect = "None", .value = notice.value});
  }
  const bool shareable = device.shareable && features.sharing;
  SliceDevice published{device.name,
                        device.attributes,
                        device.capacities,
                        std::move(taints),
                        shareable,
                        device.consumes,
                        shareable ? device.policies : RequestPolicies()};
  if (device.shares > 0) published.attributes[device_attribute] = {.text = device.name};
  return CandidateDevice{std::move(published), needs_counters};
}

struct Candidates {
  std::vector<CandidateDevice> devices{};
  bool has_replicas = false;
  /// Some device is offered in the form in which it is held, and would otherwise have another.
  bool has_held_forms = false;
};

/// Whether the device is held in shares but can no longer be offered in shares. The scheduler would
/// take it for free.
bool has_former_shares(const Device& device, const Features& features, const Holdings& held) {
  const auto holding = held.find(device.name);
  return holding != held.end() && holding->second.in_shares &&
         !(device.shareable && features.sharing);
}

Candidates candidates_in(const Snapshot& snapshot, const PoolSpec& pool, const Features& features,
                         const Holdings& held) {
  Candidates found;
  for (const auto& known : snapshot.devices) {
    auto candidate = candidate_for(known, snapshot, pool, features, held);
    if (!candidate) continue;
    found.has_held_forms |= is_published_for_eviction(known, snapshot, held);
    if (has_former_shares(known.device, features, held)) {
      found.has_held_forms = true;
      // Where it can, it stays published, so that a fault still evicts its holders.
      if (!features.taints) continue;
      candidate->device.taints.push_back({.key = pool.driver + "/shared", .effect = "NoSchedule"});
    }
    const auto replicas = replicas_to_offer(known.device, features.sharing, held);
    found.has_held_forms |= replicas != replicas_to_offer(known.device, features.sharing, {});
    found.has_replicas |= !replicas.empty();
    for (const auto& name : replicas) {
      // A name that is published twice would make the whole pool invalid.
      if (snapshot.find(name) == nullptr) found.devices.push_back(as_replica(*candidate, name));
    }
    if (replicas.empty()) found.devices.push_back(std::move(*candidate));
  }
  if (found.has_replicas) {
    std::ranges::sort(found.devices, [](const auto& a, const auto& b) {
      return is_allocated_before(a.device, b.device);
    });
  }
  return found;
}

/// What the operator should know about how this cluster treats the counters of these devices.
std::vector<std::string> counter_warnings(const Features& features, bool has_replicas) {
  if (features.counters == CounterLayout::dropped) {
    return {
        "this cluster drops shared counters, so partitions and other secondary devices are not "
        "offered; turn on the feature gate DRAPartitionableDevices"};
  }
  if (const auto& hazard = features.counter_hazard) return {hazard->effect + ". " + hazard->remedy};
  if (!has_replicas) return {};
  return {
      "shared devices are offered as replicas, which counters cannot describe, so partitions and "
      "other secondary devices are not offered; turn on the feature gate DRAConsumableCapacity"};
}

/// Returns the devices that overlap a held secondary device, such as a card whose partition was
/// allocated while counters were still published.
std::set<std::string> overlapped_by_held(const Snapshot& snapshot, const Holdings& held) {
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

std::map<std::string, Withheld> lacking_taints(const Snapshot& snapshot) {
  const auto needs_taint = [&](const KnownDevice& known) {
    return known.health.health != Health::healthy || snapshot.cordon_of(known.device) != nullptr;
  };
  std::map<std::string, Withheld> withheld;
  for (const auto& name : snapshot.with_their_wholes(needs_taint))
    withheld[name] = Withheld::no_taints;
  return withheld;
}

}  // namespace

std::vector<Slice> pack_into_slices(std::vector<CandidateDevice> candidates, const Amounts& totals,
                                    CounterLayout layout, std::vector<std::string>& warnings) {
  std::vector<Slice> slices;
  Amounts separate_counters;
  for (auto& component : link_by_counter_set(std::move(candidates))) {
    auto whole = as_slice(component, totals);
    const bool expressed = !whole.counters.empty() && can_be_expressed(whole, layout);
    if (expressed && layout == CounterLayout::with_devices) {
      pack(slices, whole);
      continue;
    }
    if (expressed) {
      separate_counters.merge(whole.counters);
    } else if (!whole.counters.empty() && layout != CounterLayout::dropped) {
      warnings.push_back(explain_fallback(component));
    }
    for (auto& [device, secondary] : component) {
      if (!expressed) device.consumes.clear();
      if (expressed || !secondary) pack(slices, {.devices = {std::move(device)}});
    }
  }
  for (auto& slice : slices) std::ranges::sort(slice.devices, is_allocated_before);
  append_counter_slices(slices, separate_counters);
  return slices;
}

bool lacks_counters(const Features& features) {
  return features.counter_hazard || features.counters == CounterLayout::dropped;
}

bool depends_on_holdings(const Snapshot& snapshot, const Features& features) {
  return std::ranges::any_of(snapshot.devices, [&](const KnownDevice& known) {
    const auto& device = known.device;
    return device.may_share || device.shareable || is_excluded_and_unhealthy(known, snapshot) ||
           (!device.consumes.empty() && lacks_counters(features));
  });
}

std::string slice_name(const PoolSpec& pool, std::size_t index) {
  auto name = fmt::format("{:05x}-{}-{}", index, pool.driver, pool.node_name)
                  .substr(0, max_subdomain_length - 8);
  while (!is_alphanumeric(name.back())) name.pop_back();
  return name + with_digest("", pool.driver + "/" + pool.node_name);
}

DesiredPool desired_pool(const Snapshot& snapshot, const PoolSpec& pool, const Features& features,
                         const Holdings& held) {
  if (!snapshot.offered) return {};
  auto [candidates, has_replicas, has_held_forms] = candidates_in(snapshot, pool, features, held);
  DesiredPool desired;
  if (std::ranges::any_of(candidates,
                          [](const CandidateDevice& one) { return !one.device.consumes.empty(); }))
    desired.warnings = counter_warnings(features, has_replicas);
  // The replicas of one device would each consume its counters, and so exclude each other.
  const bool drops_counters = lacks_counters(features) || has_replicas;
  desired.slices = pack_into_slices(std::move(candidates), snapshot.counters,
                                    drops_counters ? CounterLayout::dropped : features.counters,
                                    desired.warnings);

  // Devices are withheld after packing, so that withholding one changes only its own slice.
  const auto in_use = drops_counters ? overlapped_by_held(snapshot, held) : std::set<std::string>();
  desired.waits_for_claims = has_held_forms || !in_use.empty();
  auto withheld = features.taints ? std::map<std::string, Withheld>() : lacking_taints(snapshot);
  const bool lacks_taints = !withheld.empty();
  for (const auto& name : in_use) withheld.emplace(name, Withheld::in_use);
  add_states_and_withhold(desired.slices, snapshot, withheld);
  for (std::size_t i = 0; i < desired.slices.size(); ++i) {
    desired.slices[i].name = slice_name(pool, i);
    desired.slices[i].pool = {pool.node_name, 0, static_cast<std::int64_t>(desired.slices.size())};
  }
  if (lacks_taints) {
    desired.warnings.emplace_back(
        "this cluster drops device taints, so devices that are not healthy are withheld instead, "
        "as are cordoned ones, and no pod is evicted; turn on the feature gate DRADeviceTaints, "
        "and before Kubernetes "
        "1.35 also the API resource.k8s.io/v1alpha3, without which that gate stops all scheduling");
  }
  return desired;
}

}  // namespace polydra::core
