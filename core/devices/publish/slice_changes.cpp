#include "core/devices/publish/slice_changes.hpp"

#include <algorithm>

namespace polydra::core {
namespace {

bool same_members(const Slice& a, const Slice& b) {
  return a.counters == b.counters &&
         std::ranges::equal(a.devices, b.devices, [](const auto& x, const auto& y) {
           return x.name == y.name && x.consumes == y.consumes;
         });
}

// The scheduler sees updates one at a time. That is safe within a generation unless a device moves
// between slices, or a counter and the devices that consume it change in different slices.
bool can_keep_generation(const Slices& actual, const std::vector<Slice>& desired) {
  if (actual.size() != desired.size()) return false;
  int regrouped = 0;
  for (const auto& wanted : desired) {
    const auto found = actual.find(wanted.name);
    if (found == actual.end()) return false;
    const auto& pool = found->second.pool;
    if (pool.slice_count != wanted.pool.slice_count ||
        pool.generation != actual.begin()->second.pool.generation) {
      return false;
    }
    if (!same_members(found->second, wanted)) ++regrouped;
  }
  return regrouped <= 1;
}

void carry_over_taint_times(const Slices& actual, std::vector<Slice>& desired) {
  std::map<std::string, const std::vector<Taint>*> published;
  for (const auto& entry : actual) {
    for (const auto& device : entry.second.devices) {
      if (!device.taints.empty()) published[device.name] = &device.taints;
    }
  }
  for (auto& slice : desired) {
    for (auto& device : slice.devices) {
      const auto old = published.find(device.name);
      if (old != published.end() && *old->second == device.taints) device.taints = *old->second;
    }
  }
}

}  // namespace

SliceChanges changes_between(const Slices& actual, std::vector<Slice> desired,
                             std::int64_t last_generation) {
  SliceChanges changes;
  for (const auto& entry : actual) {
    const auto& slice = entry.second;
    last_generation = std::max(last_generation, slice.pool.generation);
    const bool wanted = std::ranges::count(desired, slice.name, &Slice::name) > 0;
    // A same-named driver's slices are deleted only if there are devices to replace them.
    if (!wanted && (slice.ours || !desired.empty())) changes.remove.push_back(slice);
  }
  if (desired.empty()) return changes;

  const auto generation = can_keep_generation(actual, desired)
                              ? actual.begin()->second.pool.generation
                              : last_generation + 1;
  carry_over_taint_times(actual, desired);
  for (auto& slice : desired) {
    slice.pool.generation = generation;
    if (const auto found = actual.find(slice.name); found != actual.end()) {
      const auto& published = found->second;
      if (published.pool == slice.pool && published.devices == slice.devices &&
          published.counters == slice.counters && published.states == slice.states) {
        continue;
      }
      slice.uid = published.uid;
      slice.resource_version = published.resource_version;
    }
    changes.write.push_back(std::move(slice));
  }
  return changes;
}

}  // namespace polydra::core
