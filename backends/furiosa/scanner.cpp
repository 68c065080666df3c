#include "furiosa/scanner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <polydra/common/pci.hpp>
#include <polydra/common/sysfs.hpp>
#include <polydra/common/text.hpp>

#include "common/values.hpp"

namespace polydra::furiosa {
namespace {

// A heartbeat is said to count once a second.
constexpr std::chrono::seconds stalled_after{4};

struct Found {
  common::PciFunction function;
  std::optional<Probe> probe;
};

std::optional<Probe> probe_at(const std::string& address,
                              const std::map<std::string, Probe>& probes) {
  const auto probe = probes.find(address);
  return probe != probes.end() ? std::optional(probe->second) : std::nullopt;
}

std::map<std::string, Found> find_functions(const Host& host, common::PciBus& bus,
                                            std::vector<std::string>& problems) {
  auto pci = bus.scan();
  problems = std::move(pci.problems);
  const auto probes = probe_cards(host);
  std::map<std::string, Found> found;
  for (const auto& function : pci.functions) {
    if (function.device != rngd && function.device != rngd_plus) {
      problems.push_back(
          fmt::format("{} is left out: its PCI device id {:04x} is neither RNGD nor RNGD+",
                      function.address, function.device));
      continue;
    }
    found[function.address] = {function, probe_at(function.address, probes)};
  }
  return found;
}

common::ProbeResult probe_result_of(const Found& found) {
  common::ProbeResult seen{.address = found.function.address, .device = found.function.device};
  if (!found.probe) return seen;
  if (!found.probe->missing_node()) seen.number = found.probe->number;
  seen.unique_id = found.probe->uuid;
  // A dead card's attributes are unreliable, so they must not make it look replaced.
  if (found.probe->is_alive()) {
    seen.serial = found.probe->read("device_sn");
    seen.firmware = found.probe->read("fw_version");
  }
  return seen;
}

/// Says why the card cannot be used, or returns an empty string.
std::string fault_of(const std::optional<Probe>& probe) {
  if (!probe) return "no driver is bound to the card; load furiosa_rngd, or enable the card";
  if (const auto node = probe->missing_node()) {
    return fmt::format("its node {} is missing; check that host_root shows the host's /dev", *node);
  }
  if (probe->is_alive()) return {};
  const auto state = probe->read("device_state");
  const auto driver = parse_version(probe->read("version"));
  const bool may_be_old = state == "1" && (!driver || driver->numbers[0] <= 2024);
  return fmt::format(
      "the card is not alive: its device_state is {}, not 0; see the kernel's log{}",
      common::quote_unless_plain(state),
      may_be_old ? ". A driver of early 2024, where 1 meant alive, needs upgrading" : "");
}

Card locate(const Host& host, const common::SlotRecord& slot, const Found& found) {
  return {.slot = slot,
          .index = found.probe ? found.probe->number : slot.number,
          .numa_node = found.function.numa_node,
          .locality = common::read_locality(host.machine_path("/"), found.function.directory)};
}

void inspect(Card& card, const std::optional<Probe>& probe) {
  card.reason = fault_of(probe);
  if (!card.reason.empty()) {
    card.health = Health::unhealthy;
  } else if ((parse_throttle_mask(probe->read("throttle_reason")).value_or(0) & thermal_slowdown) !=
             0) {
    // The other reasons are an operator's choice, or come and go with the load.
    card.health = Health::degraded;
    card.reason = "the card has slowed down because it is too hot; check its cooling";
  } else {
    card.health = Health::healthy;
  }
}

}  // namespace

DeviceScanner::DeviceScanner(Host host)
    : host_(host),
      bus_(host.machine_path("/"), pci_vendor),
      slots_(host),
      heartbeats_(stalled_after) {
  host_.watch(host_.machine_path(node_dir));
}

Machine DeviceScanner::scan() {
  const std::lock_guard lock(mutex_);
  Machine machine;
  auto found = find_functions(host_, bus_, machine.problems);
  std::vector<common::ProbeResult> probed;
  for (const auto& [address, one] : found) {
    probed.push_back(probe_result_of(one));
    if (one.probe && !machine.driver_version) {
      machine.driver_version = parse_version(one.probe->read("version"));
    }
  }
  slots_.update(std::move(probed));

  probes_.clear();
  for (const auto& slot : slots_.records()) {
    const auto assigned = found.extract(slot.address);
    if (!assigned) continue;
    machine.cards.push_back(locate(host_, slot, assigned.mapped()));
    probes_[slot.address] = assigned.mapped().probe;
  }
  for (const auto& [address, one] : found) {
    machine.problems.push_back(
        fmt::format("card {} is not offered: {}", address, fault_of(one.probe)));
  }
  check_health(machine.cards);
  cards_ = machine.cards;
  slots_.save(machine.problems);
  return machine;
}

bool DeviceScanner::has_changed() {
  const std::lock_guard lock(mutex_);
  // The host watches the nodes' directory, but a card without nodes changes without an event.
  for (const auto& [address, probe] : probes_) {
    if (probe && !probe->missing_node()) continue;
    if (!common::is_dir(common::pci_dir(host_, address))) return true;
    if (probe_at(address, probe_cards(host_)) != probe) return true;
  }
  auto cards = cards_;
  check_health(cards);
  return !std::ranges::equal(cards, cards_, {}, &Card::reason, &Card::reason);
}

void DeviceScanner::check_health(std::vector<Card>& cards) {
  std::map<std::string, std::filesystem::path> counters;
  for (auto& card : cards) {
    const auto& probe = probes_[card.slot.address];
    inspect(card, probe);
    if (card.health != Health::unhealthy)
      counters[card.slot.hardware_id] = probe->file("heartbeat");
  }
  const auto stalled = heartbeats_.stalled(counters, slots_);
  for (auto& card : cards) {
    if (!stalled.contains(card.slot.hardware_id)) continue;
    card.health = Health::unhealthy;
    card.reason = "its firmware's heartbeat has stopped; see the kernel's log";
  }
}

}  // namespace polydra::furiosa
