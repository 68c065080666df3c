#include "tpu/rules/health.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/text.hpp"
#include "tpu/rules/absentees.hpp"
#include "tpu/rules/subsets.hpp"

namespace polydra::tpu {
namespace {

std::optional<std::string> why_unreachable(const Machine& machine, const Place& place) {
  const auto& seat = place.seat;
  const auto& chip = place.chip;
  if (std::ranges::count(machine.unreadable, seat.id) > 0) {
    return fmt::format(
        "{} cannot be identified, because its PCI ids do not read; see the kernel's log", seat.id);
  }
  if (seat.was_on_bus && (!chip || !chip->on_bus)) {
    return fmt::format("{} is gone from the PCI bus; see the kernel's log", seat.id);
  }
  const auto most = [&](const auto& predicate) {
    return 2 * std::ranges::count_if(machine.places, predicate) > std::ssize(machine.places);
  };
  // Its neighbours show what a chip should have, even if it was broken before we first looked.
  if (chip && (chip->functions < seat.functions ||
               most([&](const Place& other) { return other.seat.functions > chip->functions; }))) {
    return fmt::format("a function of {} is gone from the PCI bus; see the kernel's log", seat.id);
  }
  if (chip && chip->driver.empty() &&
      (seat.was_bound || most([](const Place& other) { return other.seat.was_bound; }))) {
    return fmt::format("no kernel driver is bound to {}; bind it again", seat.id);
  }
  if (!place.has_nodes()) {
    return fmt::format("a device node of {} is gone (it had {}); see the kernel's log", seat.id,
                       seat.last_node);
  }
  if (chip->uses_vfio() && !chip->driver.empty() &&
      chip->driver.find("vfio") == std::string::npos) {
    return fmt::format("{} is bound to {}; bind it to vfio-pci", seat.id,
                       common::quote(chip->driver));
  }
  return std::nullopt;
}

std::optional<std::string> why_unhealthy(const Machine& machine, const Place& place,
                                         const Circumstances& circumstances) {
  if (auto reason = why_unreachable(machine, place)) return reason;
  const auto& seat = place.seat;
  if (seat.last_fatal_error &&
      *seat.last_fatal_error > circumstances.now - circumstances.fatal_error_seconds) {
    return fmt::format(
        "the count of fatal PCIe (AER) errors of {} rose to {}; this clears after {} s without "
        "another",
        seat.id, seat.fatal_errors.value_or(0), circumstances.fatal_error_seconds);
  }
  const auto& status = place.chip->status;
  if (status == "DEAD" || status == "DRIVER_EXITING") {
    return fmt::format("the kernel driver reports {} as {}; see the kernel's log", seat.id, status);
  }
  return std::nullopt;
}

std::optional<std::string> why_degraded(const Machine& machine, const Place& place,
                                        const Circumstances& circumstances) {
  if (place.chip->status == "LAMED") {
    return fmt::format("the kernel driver reports {} as LAMED; see the kernel's log",
                       place.seat.id);
  }
  // A lost chip's own taint keeps claims away, but not every cluster can show a stand-in.
  const auto seen = machine.slice.chip_count -
                    std::ranges::count_if(find_absentees(machine), &Absentee::is_stand_in);
  if (seen < machine.slice.chip_count && !is_divisible(machine.slice)) {
    return fmt::format(
        "this host's {} chips work only together, and just {} have appeared; see the kernel's log",
        machine.slice.chip_count, seen);
  }
  return circumstances.notice;
}

}  // namespace

std::vector<Ailment> diagnose(const Machine& machine, const Circumstances& circumstances) {
  std::vector<Ailment> ailments;
  for (const auto& place : machine.places) {
    if (place.seat.last_node.empty()) continue;
    if (auto fault = why_unhealthy(machine, place, circumstances)) {
      ailments.push_back({place.seat.id, Health::unhealthy, std::move(*fault)});
    } else if (auto flaw = why_degraded(machine, place, circumstances)) {
      ailments.push_back({place.seat.id, Health::degraded, std::move(*flaw)});
    }
  }
  for (auto& absentee : find_absentees(machine)) {
    ailments.push_back({absentee.id, Health::unhealthy, std::move(absentee.reason)});
  }
  return ailments;
}

}  // namespace polydra::tpu
