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

using Family = std::vector<Offer>;

/// Devices that are linked through counter sets, in the order of their first members.
std::vector<Family> families_of(std::vector<Offer> offers) {
  boost::disjoint_sets_with_storage<> linked(offers.size());
  std::map<std::string, std::size_t> first_user;
  for (std::size_t i = 0; i < offers.size(); ++i) {
    for (const auto& set : by_set(offers[i].device.consumes)) {
      linked.union_set(i, first_user.emplace(set.first, i).first->second);
    }
  }
  std::vector<Family> families;
  std::map<std::size_t, std::size_t> positions;
  for (std::size_t i = 0; i < offers.size(); ++i) {
    const auto position = positions.emplace(linked.find_set(i), families.size()).first->second;
    families.resize(std::max(families.size(), position + 1));
    families[position].push_back(std::move(offers[i]));
  }
  return families;
}

Slice as_slice(const Family& family, const Amounts& totals) {
  Slice slice;
  for (const auto& offer : family) {
    slice.devices.push_back(offer.device);
    for (const auto& consumed : offer.device.consumes) {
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

bool can_be_expressed(const Slice& family, CounterLayout layout) {
  if (layout == CounterLayout::dropped) return family.counters.empty();
  if (layout == CounterLayout::with_devices) return fit_together(family, {});
  const auto sets = by_set(family.counters);
  return std::all_of(sets.begin(), sets.end(),
                     [](const auto& set) { return set.second.size() <= counters_per_set; }) &&
         std::all_of(family.devices.begin(), family.devices.end(), [](const SliceDevice& device) {
           return by_set(device.consumes).size() <= sets_per_device;
         });
}

std::string explain_fallback(const Family& family) {
  return fmt::format(
      "the {} devices that share counters with {} exceed the API's limits, so only the primary "
      "ones are offered",
      family.size(), family[0].device.name);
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

std::vector<Slice> lay_out(std::vector<Offer> offers, const Amounts& totals, CounterLayout layout,
                           std::vector<std::string>& shortfalls) {
  std::vector<Slice> slices;
  Amounts apart;
  for (auto& family : families_of(std::move(offers))) {
    auto whole = as_slice(family, totals);
    const bool expressed = !whole.counters.empty() && can_be_expressed(whole, layout);
    if (expressed && layout == CounterLayout::with_devices) {
      pack(slices, whole);
      continue;
    }
    if (expressed) {
      apart.merge(whole.counters);
    } else if (!whole.counters.empty() && layout != CounterLayout::dropped) {
      shortfalls.push_back(explain_fallback(family));
    }
    for (auto& [device, secondary] : family) {
      if (!expressed) device.consumes.clear();
      if (expressed || !secondary) pack(slices, {.devices = {std::move(device)}});
    }
  }
  for (auto& slice : slices) {
    std::sort(slice.devices.begin(), slice.devices.end(), [](const auto& a, const auto& b) {
      return ::strverscmp(a.name.c_str(), b.name.c_str()) < 0;
    });
  }
  append_counter_slices(slices, apart);
  return slices;
}

}  // namespace polydra::core
