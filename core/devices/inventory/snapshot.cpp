#include "core/devices/inventory/snapshot.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "core/model/replicas.hpp"

namespace polydra::core {
namespace {

/// The names of the devices at a PCI address, if the one with this id has made way for them. One
/// that has only vanished is still known.
std::vector<std::string> successors(const KnownDevices& devices, const std::string& address,
                                    const std::string& hardware_id) {
  std::vector<std::string> names;
  for (const auto& known : devices) {
    if (known.device.hardware_id == hardware_id && !known.replaced) return {};
    if (known.device.pci_address == address) names.push_back(known.device.name);
  }
  return names;
}

}  // namespace

const KnownDevice* Snapshot::find(const std::string& name) const {
  const auto found = std::ranges::partition_point(devices, [&](const KnownDevice& known) {
    return ::strverscmp(known.device.name.c_str(), name.c_str()) < 0;
  });
  return found != devices.end() && found->device.name == name ? &*found : nullptr;
}

const KnownDevice* Snapshot::find_offered(const std::string& name) const {
  if (const auto* known = find(name)) return known;
  const auto is_original = [&](const KnownDevice& known) {
    return (known.device.may_share || known.device.shareable) &&
           replica_number(name, known.device.name);
  };
  const auto* by_stem = find(replica_stem(name));
  if (by_stem != nullptr && is_original(*by_stem)) return by_stem;
  // A long name is shortened in those of its replicas.
  const auto found = std::ranges::find_if(devices, is_original);
  return found == devices.end() ? nullptr : &*found;
}

Notices Snapshot::notices_of(const Device& device) const {
  const auto found = notices.find(device.hardware_id);
  return found == notices.end() ? Notices() : found->second;
}

bool Snapshot::is_excluded(const Device& device) const {
  return excluded.contains(device.name) || excluded.contains(device.hardware_id) ||
         excluded.contains(device.pci_address);
}

void Snapshot::widen_exclusion() {
  if (excluded.empty()) return;
  std::set<std::string> counters_lost;
  std::set<std::string> groups_lost;
  for (const auto& known : devices) {
    if (known.device.secondary || !is_excluded(known.device)) continue;
    for (const auto& consumed : known.device.consumes) counters_lost.insert(consumed.first);
    for (const auto& [group, all_or_nothing] : known.device.groups) {
      if (all_or_nothing) groups_lost.insert(group);
    }
  }
  const auto has_any = [](const auto& map, const std::set<std::string>& keys) {
    return std::ranges::any_of(map, [&](const auto& entry) { return keys.contains(entry.first); });
  };
  for (const auto& known : devices) {
    if ((known.device.secondary && has_any(known.device.consumes, counters_lost)) ||
        has_any(known.device.groups, groups_lost)) {
      excluded.insert(known.device.name);
    }
  }
}

std::vector<std::string> Snapshot::exclusion_problems() const {
  if (excluded.empty() || devices.empty()) return {};
  auto unmatched = excluded;
  std::vector<std::string> names;
  for (const auto& known : devices) {
    const auto& device = known.device;
    for (const auto& key : {device.name, device.hardware_id, device.pci_address})
      unmatched.erase(key);
    names.push_back(device.name);
  }
  std::vector<std::string> problems;
  problems.reserve(unmatched.size() + 1);
  for (const auto& entry : unmatched) {
    problems.push_back(fmt::format("exclude has {}, which matches no device; the nearest is {}",
                                   quote(entry), nearest(entry, names)));
  }
  if (std::ranges::all_of(devices, [&](const auto& known) { return is_excluded(known.device); })) {
    problems.emplace_back(
        "exclude leaves no device; excluding one member of an all-or-nothing group excludes them "
        "all");
  }
  return problems;
}

const Cordon* Snapshot::cordon_of(const Device& device) const {
  const auto found = cordons.find(device.name);
  return found == cordons.end() ? nullptr : &found->second;
}

std::set<std::string> Snapshot::covered_by(const std::string& name) const {
  std::set<std::string> covered{name};
  const auto add_overlaps_of = [&](const std::string& one) {
    const auto* named = find(one);
    if (named == nullptr) return;
    for (const auto& known : devices) {
      if (std::ranges::any_of(known.device.consumes, [&](const auto& use) {
            return named->device.consumes.contains(use.first);
          }))
        covered.insert(known.device.name);
    }
  };
  add_overlaps_of(name);
  const auto wholes = with_their_wholes([&](const KnownDevice& known) {
    return !known.device.secondary && covered.contains(known.device.name);
  });
  for (const auto& member : wholes) {
    if (covered.insert(member).second) add_overlaps_of(member);
  }
  return covered;
}

void Snapshot::widen_cordons() {
  for (const auto& [name, cordon] : Cordons(cordons)) {
    // No device's name has a slash, so this is a cordoned device's PCI_ADDRESS/HARDWARE_ID.
    if (const auto slash = name.find('/'); slash != std::string::npos) {
      cordons.erase(name);
      for (const auto& heir : successors(devices, name.substr(0, slash), name.substr(slash + 1))) {
        for (const auto& covered : covered_by(heir)) cordons.emplace(covered, cordon);
      }
      continue;
    }
    // A chip stands in for a cordoned partition or tray only once that is gone.
    if (name != cordon.device && find(cordon.device) != nullptr) continue;
    for (const auto& covered : covered_by(name)) cordons.emplace(covered, cordon);
  }
}

std::map<std::string, std::vector<std::string>> Snapshot::chips_by_secondary() const {
  std::multimap<std::string_view, const std::string*> by_counter;
  for (const auto& known : devices) {
    if (known.device.secondary) continue;
    for (const auto& use : known.device.consumes) by_counter.emplace(use.first, &known.device.name);
  }
  std::map<std::string, std::vector<std::string>> chips;
  for (const auto& known : devices) {
    if (!known.device.secondary) continue;
    auto& names = chips[known.device.name];
    for (const auto& use : known.device.consumes) {
      for (auto [chip, last] = by_counter.equal_range(use.first); chip != last; ++chip) {
        if (std::ranges::count(names, *chip->second) == 0) names.push_back(*chip->second);
      }
    }
  }
  return chips;
}

std::set<std::string> Snapshot::with_their_wholes(
    const std::function<bool(const KnownDevice&)>& test) const {
  std::set<std::string> names;
  std::set<std::string> groups;
  for (const auto& known : devices) {
    if (!test(known)) continue;
    names.insert(known.device.name);
    for (const auto& [name, all_or_nothing] : known.device.groups) {
      if (all_or_nothing) groups.insert(name);
    }
  }
  for (const auto& known : devices) {
    for (const auto& group : known.device.groups) {
      if (groups.contains(group.first)) names.insert(known.device.name);
    }
  }
  return names;
}

std::optional<Snapshot::Group> Snapshot::split_group(const std::vector<std::string>& names) const {
  std::set<std::string> groups;
  for (const auto& name : names) {
    for (const auto& [group, all_or_nothing] : find(name)->device.groups) {
      if (all_or_nothing) groups.insert(group);
    }
  }
  const std::set<std::string> taken(names.begin(), names.end());
  for (const auto& name : groups) {
    Group group{name};
    for (const auto& known : devices) {
      if (known.device.groups.contains(name)) group.members.push_back(known.device.name);
    }
    if (!std::ranges::all_of(group.members,
                             [&](const auto& member) { return taken.contains(member); }))
      return group;
  }
  return std::nullopt;
}

CounterUses Snapshot::uses_of(const std::set<std::string>& keys) const {
  CounterUses uses;
  if (keys.empty()) return uses;
  for (const auto& key : keys) uses[key].total = counter_total(counters, key);
  for (const auto& known : devices) {
    for (const auto& [key, amount] : known.device.consumes) {
      if (keys.contains(key)) uses[key].consumers[known.device.name] = amount;
    }
  }
  return uses;
}

void spread_over_overlaps(KnownDevices& devices) {
  struct Worst {
    HealthReport health;
    std::time_t since = 0;
  };
  std::map<std::string, Worst> worst_by_counter;
  for (const auto& [device, present, health, replaced, since] : devices) {
    // A tray vanishes when any one of its chips does, so it must not taint its other chips.
    if (device.secondary && !present) continue;
    for (const auto& consumed : device.consumes) {
      auto& worst = worst_by_counter[consumed.first];
      if (health.health <= worst.health.health) continue;
      worst = {{health.health, fmt::format("it overlaps {}: {}", device.name, health.reason)},
               since};
    }
  }
  for (auto& known : devices) {
    for (const auto& consumed : known.device.consumes) {
      const auto& worst = worst_by_counter[consumed.first];
      if (worst.health.health <= known.health.health) continue;
      known.health = worst.health;
      known.since = worst.since;
    }
  }
}

}  // namespace polydra::core
