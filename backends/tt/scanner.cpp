#include "tt/scanner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <polydra/common/hwmon.hpp>
#include <polydra/common/pci.hpp>
#include <polydra/common/sysfs.hpp>

#include "tt/hugepages.hpp"
#include "tt/reset.hpp"
#include "tt/takeover.hpp"

namespace polydra::tt {
namespace {

// A heartbeat counts ten times a second.
constexpr std::chrono::seconds stalled_after{2};
// Keeps a chip that hovers at its limit from flapping.
constexpr double cooling_celsius = 3;
constexpr double highest_valid_celsius = 1000;

struct Found {
  common::PciFunction function;
  Probe probe;
};

std::map<std::string, Found> find_functions(const Host& host, common::PciBus& bus,
                                            Machine& machine) {
  auto pci = bus.scan();
  machine.problems = std::move(pci.problems);
  std::map<std::string, Found> found;
  for (const auto& function : pci.functions) {
    machine.functions.push_back(
        {function.device, find_board(function.device, function.subsystem_device)});
    if (function.device == wormhole || function.device == blackhole) {
      found[function.address] = {function, probe_chip(host, function.address)};
    } else {
      machine.problems.push_back(
          fmt::format("{} is left out: its PCI device id {:04x} is neither Wormhole nor Blackhole",
                      function.address, function.device));
    }
  }
  return found;
}

std::vector<common::ProbeResult> probe_results_of(const std::map<std::string, Found>& found,
                                                  const std::map<int, int>& inherited_numbers) {
  std::vector<common::ProbeResult> probed;
  probed.reserve(found.size());
  for (const auto& [address, one] : found) {
    auto number = one.probe.has_node ? one.probe.number : std::nullopt;
    if (number && inherited_numbers.contains(*number)) number = inherited_numbers.at(*number);
    probed.push_back({.address = address,
                      .device = one.function.device,
                      .subsystem = one.function.subsystem_device,
                      .number = number,
                      .unique_id = one.probe.asic_id,
                      .serial = one.probe.serial,
                      .firmware = one.probe.firmware});
  }
  return probed;
}

std::vector<Chip> known_chips(const Host& host, const std::vector<common::SlotRecord>& records,
                              const std::map<std::string, Found>& found) {
  std::vector<Chip> chips;
  std::set<std::string> assemblies_on_bus;
  for (const auto& slot : records) {
    Chip chip{.slot = slot,
              .board = find_board(slot.device, slot.subsystem, slot.serial),
              .rank = static_cast<std::int64_t>(chips.size()),
              .on_bus = found.contains(slot.address)};
    chip.place = find_tray_place(chip.board, slot.address);
    if (chip.on_bus) {
      const auto& one = found.at(slot.address);
      const auto iommu = common::read_attribute(one.function.directory / "iommu_group/type");
      chip.node = one.probe.number;
      chip.has_iommu = iommu && iommu->starts_with("DMA");
      chip.numa_node = one.function.numa_node;
      chip.locality = common::read_locality(host.machine_path("/"), one.function.directory);
      chip.reason = one.probe.fault;
      if (one.probe.needs_reset) chip.reason += "; " + how_to_reset(chip, host);
      assemblies_on_bus.insert(chip.assembly_id());
    } else {
      chip.reason = "the chip has left the PCI bus; see the kernel's log";
    }
    if (!chip.reason.empty()) chip.health = Health::unhealthy;
    chips.push_back(std::move(chip));
  }
  assemblies_on_bus.erase("");
  for (auto& chip : chips)
    chip.listed = chip.on_bus || assemblies_on_bus.contains(chip.assembly_id());
  return chips;
}

void report_what_is_not_offered(const std::map<std::string, Found>& found, Machine& machine) {
  auto unassigned = found;
  for (const auto& chip : machine.chips) unassigned.erase(chip.slot.address);
  for (const auto& [address, one] : unassigned) {
    machine.problems.push_back(fmt::format("chip {} is not offered: {}", address, one.probe.fault));
  }
  for (const auto& [id, chips] : machine.assemblies()) {
    if (is_whole(chips) || !chips.front()->listed) continue;
    machine.problems.push_back(fmt::format(
        "{} is offered only chip by chip, because {} of its chips were found; see the kernel's log",
        id, chips.size()));
  }
}

}  // namespace

DeviceScanner::DeviceScanner(Host host, Settings settings)
    : host_(host),
      settings_(std::move(settings)),
      bus_(host.machine_path("/"), pci_vendor),
      slots_(host),
      heartbeats_(stalled_after),
      mesh_descriptor_(host) {
  host_.watch(host_.machine_path("/dev/tenstorrent"));
  try {
    if (slots_.records().empty()) inherited_numbers_ = inherited_numbers(read_old_claims(host_));
  } catch (const std::runtime_error& error) {
    // The adoption meets the same error, and warns of it.
    host_.debug(error.what());
  }
}

Machine DeviceScanner::scan() {
  const std::lock_guard lock(mutex_);
  Machine machine;
  const auto found = find_functions(host_, bus_, machine);

  machine.driver_version =
      common::read_attribute(host_.machine_path("/sys/module/tenstorrent/version")).value_or("");
  const bool chip_replaced = slots_.update(probe_results_of(found, inherited_numbers_));
  machine.chips = known_chips(host_, slots_.records(), found);
  report_what_is_not_offered(found, machine);

  probes_.clear();
  for (const auto& [address, one] : found) probes_[address] = one.probe;
  check_health(machine.chips);
  chips_ = machine.chips;
  slots_.save(machine.problems);
  if (found.empty()) {
    fabric_.reset();
  } else if (!settings_.fabric_address.empty() || !settings_.fabric_controller_address.empty()) {
    add_wiring(machine, chip_replaced);
  }
  check_hugepages(host_, machine);
  mesh_descriptor_.provide(machine);
  return machine;
}

bool DeviceScanner::has_changed() {
  const std::lock_guard lock(mutex_);
  for (const auto& [address, probe] : probes_) {
    // A chip that left during the last scan has the same probe, but still counts as on the bus.
    if (!common::is_dir(common::pci_dir(host_, address))) return true;
    if (probe_chip(host_, address) != probe) return true;
  }
  auto chips = chips_;
  check_health(chips);
  return !std::ranges::equal(chips, chips_, {}, &Chip::reason, &Chip::reason);
}

/// Updates the health of each chip that answered its probe.
void DeviceScanner::check_health(std::vector<Chip>& chips) {
  std::map<std::string, std::filesystem::path> counters;
  for (auto& chip : chips) {
    const auto probe = probes_.find(chip.slot.address);
    if (probe == probes_.end() || !probe->second.fault.empty()) continue;
    chip.health = Health::healthy;
    chip.reason.clear();
    counters[chip.slot.hardware_id] = probe->second.directory / "tt_heartbeat";
    check_temperature(chip);
  }
  const auto stalled = heartbeats_.stalled(counters, slots_);
  for (auto& chip : chips) {
    if (!stalled.contains(chip.slot.hardware_id)) continue;
    chip.health = Health::unhealthy;
    chip.reason = "its firmware's heartbeat has stopped; " + how_to_reset(chip, host_);
  }
}

void DeviceScanner::check_temperature(Chip& chip) {
  const bool was_too_hot = too_hot_.erase(chip.slot.hardware_id) > 0;
  for (const auto& sensor : common::read_temperatures(common::pci_dir(host_, chip.slot.address))) {
    if (sensor.value > highest_valid_celsius) {
      chip.health = Health::unhealthy;
      chip.reason = "its thermometer reads all ones, so it has hung; " + how_to_reset(chip, host_);
      return;
    }
    auto limit = sensor.limit;
    if (settings_.max_celsius) limit = static_cast<double>(*settings_.max_celsius);
    if (!limit || sensor.value < *limit - (was_too_hot ? cooling_celsius : 0)) continue;
    too_hot_.insert(chip.slot.hardware_id);
    chip.health = Health::degraded;
    chip.reason = fmt::format(
        "the chip has reached its temperature limit of {:g} C; check its cooling", *limit);
  }
}

void DeviceScanner::add_wiring(Machine& machine, bool chip_replaced) {
  try {
    if (!fabric_) fabric_.emplace(host_, settings_);
  } catch (const std::runtime_error& error) {
    machine.problems.push_back(fmt::format("the fabric manager is not asked: {}", error.what()));
    return;
  }
  fabric_->add_to(machine, chip_replaced);
}

}  // namespace polydra::tt
