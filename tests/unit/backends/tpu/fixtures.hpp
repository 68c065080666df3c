// TPU hosts as plain values.
#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

#include "tpu/rules/edits.hpp"
#include "tpu/rules/machine.hpp"
#include "unit/catch.hpp"

namespace polydra::tpu::testing {

/// Catch2 2 and 3 name their own matcher for this differently.
inline auto mentions(const std::string& words) {
  return Catch::Matchers::Predicate<std::string>(
      [words](const std::string& text) { return text.find(words) != std::string::npos; },
      "mentions " + words);
}

inline Hardware host_of(const Family& family, int count, int first_number = 0) {
  Hardware hardware{.pci_device = family.pci_device, .pci_subsystem = family.pci_subsystem};
  for (int position = 0; position < count; ++position) {
    const auto address = fmt::format("0000:00:{:02x}.0", 4 + position);
    const int functions = family.chiplets ? 2 : 1;
    Chip chip{.id = address,
              .pci_address = address,
              .number = first_number + position * functions,
              .numa_node = 2 * position / count,
              .functions = functions,
              .on_bus = true,
              .driver = family.needs_vfio ? "vfio-pci" : "accel",
              .fatal_errors = 0};
    for (int function = 0; function < functions; ++function) {
      chip.nodes.push_back((family.needs_vfio ? "/dev/vfio/" : "/dev/accel") +
                           std::to_string(*chip.number + function));
    }
    hardware.chips.push_back(chip);
  }
  return hardware;
}

/// `generation` is as in a Cloud TPU type: "v6e", "v5litepod".
inline Hardware host_of(const std::string& generation, int count, int first_number = 0) {
  return host_of(*find_accelerator(accelerator_of_type(generation)).value().family, count,
                 first_number);
}

inline Hardware bare_nodes(const std::vector<int>& numbers) {
  Hardware hardware;
  for (const int number : numbers) {
    const auto name = "accel" + std::to_string(number);
    hardware.chips.push_back({.id = name, .number = number, .nodes = {"/dev/" + name}});
  }
  return hardware;
}

inline Hardware without_chip(Hardware hardware, int position) {
  hardware.chips.erase(hardware.chips.begin() + position);
  return hardware;
}

inline Source settings(const Facts& facts) { return {"the settings", facts}; }

inline Source tpu_env(const std::string& text) {
  return {"the file", facts_from_tpu_env(parse_tpu_env(text))};
}

inline ChipTable table_of(const Hardware& hardware, const ChipTable& before = {}) {
  return updated(before, hardware, std::nullopt, 0);
}

inline Machine machine_of(const Hardware& hardware, const std::vector<Source>& sources = {},
                          const ChipTable& before = {}) {
  return assemble(merge(sources), hardware, table_of(hardware, before));
}

/// Requests by name, each with the indexes of its chips.
inline Claim claim_of(const Machine& machine,
                      const std::map<std::string, std::vector<int>>& requests) {
  Claim claim{.holder = "uid-1"};
  for (const auto& [request, indexes] : requests) {
    for (const int index : indexes) {
      const auto& chip = machine.at_index(index)->chip.value();
      claim.devices.push_back(
          {.hardware_id = chip.id, .name = chip.node_name(), .request = request});
    }
  }
  return claim;
}

}  // namespace polydra::tpu::testing
