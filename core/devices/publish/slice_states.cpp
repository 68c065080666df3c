#include "core/devices/publish/slice_states.hpp"

#include <algorithm>

#include "core/base/text.hpp"
#include "core/devices/cluster/resource_json.hpp"

namespace polydra::core {
namespace {

// The API server refuses a slice whose annotations exceed 256 KiB.
constexpr std::size_t largest_states_annotation = 128 * kib;
constexpr std::size_t longest_published_reason = 300;

DeviceState state_of(const KnownDevice& known, const Snapshot& snapshot,
                     std::vector<std::string> chips) {
  const auto& device = known.device;
  const auto* cordon = snapshot.cordon_of(device);
  return {.name = device.name,
          .model = printable(device.model, longest_published_reason),
          .health = to_string(known.health.health),
          .reason = printable(known.health.reason, longest_published_reason),
          .since = known.since,
          .secondary = device.secondary,
          .chips = std::move(chips),
          .excluded = snapshot.is_excluded(device),
          .cordon = cordon != nullptr ? std::optional(*cordon) : std::nullopt};
}

Withheld why_not_packed(const DeviceState& state) {
  if (state.excluded) return Withheld::excluded;
  return state.secondary ? Withheld::no_counters : Withheld::in_use;
}

/// Drops the least useful parts until the annotation fits, since the slice matters more.
void shrink_to_fit(std::vector<DeviceState>& states) {
  const auto fits = [&] { return annotation_value(states).size() <= largest_states_annotation; };
  if (fits()) return;
  for (auto& state : states) state.unlisted.clear();
  std::stable_partition(states.begin(), states.end(),
                        [](const DeviceState& state) { return !state.secondary; });
  while (!fits()) states.resize(states.size() * 3 / 4);
}

bool differ_only_in_reasons(const std::vector<DeviceState>& a, const std::vector<DeviceState>& b) {
  return a != b && std::ranges::equal(a, b, [](DeviceState x, const DeviceState& y) {
           x.reason = y.reason;
           x.since = y.since;
           return x == y;
         });
}

}  // namespace

void add_states_and_withhold(std::vector<Slice>& slices, const Snapshot& snapshot,
                             const std::map<std::string, Withheld>& withheld) {
  if (slices.empty()) return;
  auto chips = snapshot.chips_by_secondary();
  std::set<std::string> placed;
  for (auto& slice : slices) {
    std::vector<SliceDevice> kept;
    for (auto& device : slice.devices) {
      const auto& known = *snapshot.find_offered(device.name);
      const auto& name = known.device.name;
      const auto cause = withheld.find(name);
      if (placed.insert(name).second) {
        auto& state = slice.states.emplace_back(state_of(known, snapshot, chips[name]));
        if (cause != withheld.end()) state.withheld = cause->second;
        if (state.withheld == Withheld::no_taints) state.unlisted = device_to_json(device);
      }
      if (cause == withheld.end()) kept.push_back(std::move(device));
    }
    slice.devices = std::move(kept);
  }
  for (const auto& known : snapshot.devices) {
    const auto& name = known.device.name;
    if (placed.contains(name)) continue;
    auto& state = slices[0].states.emplace_back(state_of(known, snapshot, chips[name]));
    state.withheld = why_not_packed(state);
  }
  for (auto& slice : slices) shrink_to_fit(slice.states);
}

bool keep_published_reasons(const Slices& actual, std::vector<Slice>& desired) {
  bool kept = false;
  for (auto& slice : desired) {
    const auto published = actual.find(slice.name);
    if (published == actual.end() ||
        !differ_only_in_reasons(published->second.states, slice.states))
      continue;
    slice.states = published->second.states;
    kept = true;
  }
  return kept;
}

}  // namespace polydra::core
