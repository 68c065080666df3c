// Decides which devices get a card, and which group each card is in.
#include <algorithm>

#include "core/status/page/devices.hpp"

namespace polydra::core::page {
namespace {

using GroupSizes = std::map<std::string, int>;

/// Returns the backend's devices sorted by name, with chip-2 before chip-10.
Devices devices_of(const NodeReport& report, const std::string& backend) {
  Devices devices;
  for (const auto& device : report.devices) {
    if (device.backend == backend) devices.push_back(&device);
  }
  std::ranges::sort(devices, [](const auto* a, const auto* b) {
    return ::strverscmp(a->device.name.c_str(), b->device.name.c_str()) < 0;
  });
  return devices;
}

std::vector<std::string> path_of(const DeviceReport& report, const GroupSizes& sizes) {
  std::vector<std::string> path;
  for (const auto& group : report.device.groups) {
    // A group of one is only another name for its device.
    if (sizes.at(group.first) > 1) path.push_back(group.first);
  }
  std::ranges::stable_sort(path, std::greater(), [&](const auto& name) { return sizes.at(name); });
  if (report.numa_node) path.insert(path.begin(), "NUMA " + std::to_string(*report.numa_node));
  return path;
}

std::vector<CardGroup> grouped(const std::vector<Card>& cards) {
  GroupSizes sizes;
  for (const auto& card : cards) {
    for (const auto& group : card.report->device.groups) ++sizes[group.first];
  }
  std::vector<CardGroup> groups;
  std::map<std::vector<std::string>, std::size_t> positions;
  for (const auto& card : cards) {
    const auto [entry, is_new] = positions.emplace(path_of(*card.report, sizes), groups.size());
    if (is_new) groups.push_back({entry->first, {}});
    groups[entry->second].cards.push_back(card);
  }
  return groups;
}

}  // namespace

bool Card::in_use() const { return std::ranges::count(report->holders, false, &Holder::admin) > 0; }

Layout lay_out(const NodeReport& report, const std::string& backend) {
  const auto devices = devices_of(report, backend);
  std::vector<Card> chips;
  // Only the counters that they share tell which chips a secondary device belongs to.
  std::map<std::string, std::vector<std::size_t>> chips_by_counter;
  for (const auto* one : devices) {
    if (one->device.secondary) continue;
    for (const auto& use : one->device.consumes)
      chips_by_counter[use.first].push_back(chips.size());
    chips.push_back({one});
  }
  Layout layout;
  for (const auto* one : devices) {
    if (!one->device.secondary) continue;
    std::set<std::size_t> overlapped;
    for (const auto& use : one->device.consumes) {
      const auto& users = chips_by_counter[use.first];
      overlapped.insert(users.begin(), users.end());
    }
    if (overlapped.empty()) {
      chips.push_back({one});
    } else if (overlapped.size() == 1) {
      chips[*overlapped.begin()].parts.push_back(one);
    } else {
      auto& whole = layout.combined.emplace_back(Card{one});
      for (const auto index : overlapped) {
        chips[index].parents.push_back(one);
        whole.parts.push_back(chips[index].report);
      }
    }
  }
  layout.groups = grouped(chips);
  return layout;
}

}  // namespace polydra::core::page
