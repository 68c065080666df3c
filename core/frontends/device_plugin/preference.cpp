#include "core/frontends/device_plugin/preference.hpp"

#include <algorithm>
#include <numeric>

#include "core/devices/inventory/pci_attributes.hpp"

namespace polydra::core {
namespace {

// Every set of a host with up to 12 devices.
constexpr std::size_t most_tried = 1000;

/// Ascending positions among the devices that there is a choice of.
using Choice = std::vector<std::size_t>;

bool advance(Choice& choice, std::size_t total) {
  for (auto i = choice.size(); i-- > 0;) {
    if (choice[i] + choice.size() - i == total) continue;
    std::iota(choice.begin() + static_cast<std::ptrdiff_t>(i), choice.end(), choice[i] + 1);
    return true;
  }
  return false;
}

/// Returns the candidate sets, the most promising first.
std::vector<Choice> choices_among(const std::vector<const Device*>& devices, std::size_t count) {
  std::vector<Choice> choices;
  std::set<Choice> seen;
  const auto add = [&](const Choice& choice) {
    if (choice.size() == count && seen.insert(choice).second) choices.push_back(choice);
  };
  std::map<std::string, Choice> groups;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    for (const auto& group : devices[i]->groups) groups[group.first].push_back(i);
  }
  for (const auto& group : groups) add(group.second);
  Choice choice(count);
  for (std::size_t first = 0; first + count <= devices.size() && first < most_tried; ++first) {
    std::iota(choice.begin(), choice.end(), first);
    add(choice);
  }
  std::iota(choice.begin(), choice.end(), 0);
  while (choices.size() < most_tried && advance(choice, devices.size())) add(choice);
  return choices;
}

}  // namespace

std::vector<std::string> preferred_devices(const Snapshot& snapshot,
                                           const PreferredAllocationRequest& wanted,
                                           const Affinity& affinity, TimePoint deadline) {
  std::vector<const Device*> required;
  std::vector<const Device*> optional;
  for (const auto& known : snapshot.devices) {
    if (wanted.required.contains(known.device.name)) {
      required.push_back(&known.device);
    } else if (wanted.available.contains(known.device.name)) {
      optional.push_back(&known.device);
    }
  }
  if (wanted.size < required.size() || wanted.size > required.size() + optional.size()) return {};

  // Lower is better.
  std::optional<std::tuple<std::int64_t, std::size_t, Choice>> best_rank;
  std::vector<std::string> best;
  for (const auto& choice : choices_among(optional, wanted.size - required.size())) {
    if (Clock::now() >= deadline) break;
    auto devices = required;
    for (const auto position : choice) devices.push_back(optional[position]);
    std::vector<std::string> names;
    std::vector<std::string> ids;
    std::set<std::optional<std::int64_t>> numa_nodes;
    for (const auto* device : devices) {
      names.push_back(device->name);
      ids.push_back(device->hardware_id);
      numa_nodes.insert(numa_node_of(*device));
    }
    const auto score = snapshot.split_group(names) ? -1 : affinity(ids);
    if (score < 0) continue;
    if (auto rank = std::tuple(-score, numa_nodes.size(), choice);
        !best_rank || rank < *best_rank) {
      best_rank = std::move(rank);
      best = std::move(names);
    }
  }
  return best;
}

}  // namespace polydra::core
