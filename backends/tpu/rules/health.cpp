#include "tpu/rules/health.hpp"

#include <fmt/core.h>
#include <fmt/format.h>

#include <algorithm>
#include <polydra/common/text.hpp>

#include "common/values.hpp"
#include "tpu/rules/machine.hpp"

namespace polydra::tpu {
namespace {

std::string placeholder_name(int index) { return fmt::format("missing-{}", index); }

MissingChip never_seen(int index, const Machine& machine) {
  const auto clue = machine.unreadable.empty() ? ""
                                               : fmt::format(", and {} cannot be identified",
                                                             fmt::join(machine.unreadable, ", "));
  return {.index = index,
          .id = placeholder_name(index),
          .name = placeholder_name(index),
          .reason = fmt::format("this host should have {} chips, but the one with index {} has "
                                "never been seen{}; see the kernel's log",
                                machine.slice.chip_count, index, clue)};
}

MissingChip without_node(const Slot& slot, bool by_vfio) {
  const auto& record = slot.record;
  const auto& number = record.first_number;
  return {.index = slot.index,
          .id = number ? record.id : placeholder_name(slot.index),
          .name = number ? fmt::format("{}{}", by_vfio ? "" : "accel", *number)
                         : placeholder_name(slot.index),
          .reason = fmt::format(
              "the chip at {} has no device node; bind its kernel driver, or see the kernel's log",
              record.id)};
}

std::optional<std::string> why_unreachable(const Machine& machine, const Slot& slot) {
  const auto& record = slot.record;
  const auto& chip = slot.chip;
  if (std::ranges::count(machine.unreadable, record.id) > 0) {
    return fmt::format(
        "{} cannot be identified, because its PCI ids do not read; see the kernel's log",
        record.id);
  }
  if (record.was_on_bus && (!chip || !chip->on_bus)) {
    return fmt::format("{} is gone from the PCI bus; see the kernel's log", record.id);
  }
  const auto most = [&](const auto& predicate) {
    return 2 * std::ranges::count_if(machine.slots, predicate) > std::ssize(machine.slots);
  };
  // Its neighbours show what a chip should have, even if it was broken before we first looked.
  if (chip && (chip->functions < record.functions ||
               most([&](const Slot& other) { return other.record.functions > chip->functions; }))) {
    return fmt::format("a function of {} is gone from the PCI bus; see the kernel's log",
                       record.id);
  }
  if (chip && chip->driver.empty() &&
      (record.was_bound || most([](const Slot& other) { return other.record.was_bound; }))) {
    return fmt::format("no kernel driver is bound to {}; bind it again", record.id);
  }
  if (!slot.has_nodes()) {
    return fmt::format("a device node of {} is gone (it had {}); see the kernel's log", record.id,
                       record.last_node);
  }
  if (chip->uses_vfio() && !chip->driver.empty() &&
      chip->driver.find("vfio") == std::string::npos) {
    return fmt::format("{} is bound to {}; bind it to vfio-pci", record.id,
                       common::quote_unless_plain(chip->driver));
  }
  return std::nullopt;
}

std::optional<std::string> why_unhealthy(const Machine& machine, const Slot& slot,
                                         const HealthInputs& inputs) {
  if (auto reason = why_unreachable(machine, slot)) return reason;
  const auto& record = slot.record;
  if (record.last_fatal_error &&
      *record.last_fatal_error > inputs.now - inputs.fatal_error_seconds) {
    return fmt::format(
        "the count of fatal PCIe (AER) errors of {} rose to {}; this clears after {} s without "
        "another",
        record.id, record.fatal_errors.value_or(0), inputs.fatal_error_seconds);
  }
  const auto& status = slot.chip->status;
  if (status == "DEAD" || status == "DRIVER_EXITING") {
    return fmt::format("the kernel driver reports {} as {}; see the kernel's log", record.id,
                       status);
  }
  return std::nullopt;
}

std::optional<std::string> why_degraded(const Machine& machine, const Slot& slot,
                                        const HealthInputs& inputs) {
  if (slot.chip->status == "LAMED") {
    return fmt::format("the kernel driver reports {} as LAMED; see the kernel's log",
                       slot.record.id);
  }
  // A lost chip's own taint keeps claims away, but not every cluster can show a placeholder.
  const auto seen = machine.slice.chip_count - std::ranges::count_if(find_missing_chips(machine),
                                                                     &MissingChip::is_placeholder);
  if (seen < machine.slice.chip_count && !is_divisible(machine.slice)) {
    return fmt::format(
        "this host's {} chips work only together, and just {} have appeared; see the kernel's log",
        machine.slice.chip_count, seen);
  }
  return inputs.notice;
}

}  // namespace

std::vector<MissingChip> find_missing_chips(const Machine& machine) {
  const int count = machine.slice.chip_count;
  std::vector<MissingChip> missing_chips;
  for (int index = 0; index < count; ++index) {
    const auto* slot = machine.at_index(index);
    if (slot == nullptr) {
      missing_chips.push_back(never_seen(index, machine));
    } else if (slot->record.last_node.empty()) {
      missing_chips.push_back(without_node(*slot, machine.uses_vfio()));
    }
  }
  return missing_chips;
}

std::vector<HealthFault> diagnose(const Machine& machine, const HealthInputs& inputs) {
  std::vector<HealthFault> faults;
  for (const auto& slot : machine.slots) {
    if (slot.record.last_node.empty()) continue;
    if (auto fault = why_unhealthy(machine, slot, inputs)) {
      faults.push_back({slot.record.id, Health::unhealthy, std::move(*fault)});
    } else if (auto flaw = why_degraded(machine, slot, inputs)) {
      faults.push_back({slot.record.id, Health::degraded, std::move(*flaw)});
    }
  }
  for (auto& missing : find_missing_chips(machine)) {
    faults.push_back({missing.id, Health::unhealthy, std::move(missing.reason)});
  }
  return faults;
}

}  // namespace polydra::tpu
