#include "core/devices/publish/slice_layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>
#include <cstring>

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
  for (auto& slice : slices) {
    std::ranges::sort(slice.devices, [](const auto& a, const auto& b) {
      return ::strverscmp(a.name.c_str(), b.name.c_str()) < 0;
    });
  }
  append_counter_slices(slices, separate_counters);
  return slices;
}

}  // namespace polydra::core
