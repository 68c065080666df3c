#include "tpu/discovery.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <polydra/common/sysfs.hpp>
#include <polydra/common/text.hpp>
#include <set>
#include <stdexcept>

#include "tpu/rules/catalog.hpp"

namespace polydra::tpu {
namespace {

namespace fs = std::filesystem;
using common::PciFunction;
using Nodes = std::map<int, std::string>;

/// A PCI function, a node, or both.
struct Function {
  PciFunction pci;
  bool on_bus = false;
  std::string node;
  std::optional<int> number;
  std::string status;
};

bool could_be_tpu(const PciFunction& function) {
  return function.vendor == google_vendor && may_be_tpu(function.device);
}

bool is_known(const PciFunction& function) {
  return function.vendor == google_vendor && is_known_tpu(function.device);
}

/// The address that all functions of a chip share. Google's tools take a slot for a chip, so that
/// is assumed of an id that is newer than the catalog.
std::string chip_address(const PciFunction& function) {
  const auto* family = find_family(function.device, function.subsystem_device);
  const bool by_slot = family != nullptr ? family->multi_function : !is_known(function);
  return by_slot ? first_function_of(function.address) : function.address;
}

std::vector<Function> accel_functions(const fs::path& root, const Nodes& nodes,
                                      const std::vector<PciFunction>& bus) {
  std::vector<Function> functions;
  for (const auto& node : nodes) {
    const auto& name = node.second;
    const auto class_device = root / "sys/class/accel" / name;
    auto pci = common::read_pci_function(class_device / "device", bus);
    if (!pci) {
      const auto parent = std::ranges::find_if(bus, [&](const PciFunction& function) {
        return common::is_dir(function.directory / "accel" / name);
      });
      if (parent != bus.end()) pci = *parent;
    }
    if (pci && !could_be_tpu(*pci)) continue;
    functions.push_back({.pci = pci.value_or(PciFunction{}),
                         .node = "/dev/" + name,
                         .number = node.first,
                         .status = common::read_attribute(class_device / "status").value_or("")});
  }
  // Where sysfs accounts for some nodes, the others are left over from chips that went away.
  const auto is_bare = [](const Function& function) { return function.pci.vendor == 0; };
  if (!std::ranges::all_of(functions, is_bare)) std::erase_if(functions, is_bare);
  return functions;
}

std::vector<PciFunction> group_members(const fs::path& root, const std::string& group,
                                       const std::vector<PciFunction>& bus) {
  const auto directory = root / "sys/kernel/iommu_groups" / group / "devices";
  std::vector<PciFunction> members;
  for (const auto& name : common::entry_names(directory)) {
    if (auto member = common::read_pci_function(directory / name, bus)) members.push_back(*member);
  }
  return members;
}

std::vector<Function> vfio_functions(const fs::path& root, const Nodes& nodes,
                                     const std::vector<PciFunction>& bus) {
  std::vector<Function> functions;
  for (const auto& node : nodes) {
    auto members = group_members(root, node.second, bus);
    if (members.empty()) {
      std::ranges::copy_if(bus, std::back_inserter(members), [&](const PciFunction& function) {
        return function.iommu_group == node.first;
      });
    }
    std::erase_if(members, [](const PciFunction& member) { return !could_be_tpu(member); });
    std::stable_partition(members.begin(), members.end(), is_known);
    for (const auto& member : members) {
      // A group cannot be split between containers, so it is one chip whatever else it holds.
      if (chip_address(member) != chip_address(members.front())) continue;
      functions.push_back(
          {.pci = member, .node = "/dev/vfio/" + node.second, .number = node.first});
    }
  }
  // Beside TPUs that we know, an id that we do not know is some other device of Google's.
  if (std::ranges::any_of(functions, is_known, &Function::pci)) {
    std::erase_if(functions, [](const Function& function) { return !is_known(function.pci); });
  }
  return functions;
}

std::vector<std::string> unreadable_functions(const fs::path& root, const Nodes& accel_nodes,
                                              const Nodes& vfio_nodes,
                                              const std::vector<PciFunction>& bus) {
  std::vector<std::string> addresses;
  const auto check = [&](const fs::path& directory, const std::string& address) {
    if (common::is_pci_address(address) && common::is_dir(directory) &&
        !common::read_pci_function(directory, bus)) {
      addresses.push_back(address);
    }
  };
  for (const auto& node : accel_nodes) {
    const auto link = root / "sys/class/accel" / node.second / "device";
    check(link, common::link_name(link));
  }
  for (const auto& node : vfio_nodes) {
    const auto directory = root / "sys/kernel/iommu_groups" / node.second / "devices";
    for (const auto& name : common::entry_names(directory)) check(directory / name, name);
  }
  return addresses;
}

/// An address that several nodes lead to identifies none of them.
void drop_repeated_addresses(std::vector<Function>& functions) {
  std::multiset<std::string> addresses;
  for (const auto& function : functions) addresses.insert(function.pci.address);
  for (auto& function : functions) {
    if (addresses.count(function.pci.address) > 1) function.pci.address.clear();
  }
}

/// The driver numbers a chip before its node is made.
std::optional<int> accel_number(const PciFunction& function) {
  const auto names = common::entry_names(function.directory / "accel");
  return names.empty() ? std::nullopt : common::number_after("accel", names.front());
}

/// Marks the functions that are on the bus, and returns the bus's other TPU functions.
std::vector<Function> join_with_bus(std::vector<Function>& functions,
                                    const std::vector<PciFunction>& bus, bool by_accel_nodes) {
  std::vector<Function> others;
  for (const auto& pci : bus) {
    const auto same = std::ranges::find_if(
        functions, [&](const Function& function) { return function.pci.address == pci.address; });
    const bool shares_group = std::ranges::any_of(functions, [&](const Function& function) {
      return !by_accel_nodes && function.number == pci.iommu_group;
    });
    if (same != functions.end()) {
      same->pci = pci;
      same->on_bus = true;
    } else if (is_known(pci) && !shares_group) {
      others.push_back({.pci = pci,
                        .on_bus = true,
                        .number = by_accel_nodes ? accel_number(pci) : pci.iommu_group});
    }
  }
  return others;
}

std::string chip_id(const Function& function) {
  if (function.pci.address.empty()) return fs::path(function.node).lexically_relative("/dev");
  return chip_address(function.pci);
}

Chip make_chip(const std::string& id, std::vector<Function> functions) {
  std::ranges::sort(functions, {}, [](const Function& function) { return function.pci.address; });
  const auto& first = functions.front();
  Chip chip{.id = id,
            .pci_address = first.pci.address.empty() ? "" : id,
            .number = first.number,
            .numa_node = first.pci.numa_node,
            .functions = static_cast<int>(functions.size()),
            .on_bus = std::ranges::all_of(functions, &Function::on_bus),
            .driver = first.pci.driver,
            .status = first.status};
  for (const auto& function : functions) {
    if (std::ranges::count(chip.nodes, function.node) == 0) chip.nodes.push_back(function.node);
    if (function.pci.driver.empty()) chip.driver.clear();
    if (const auto errors = function.pci.fatal_errors) {
      chip.fatal_errors = chip.fatal_errors.value_or(0) + *errors;
    }
  }
  if (std::ranges::count(chip.nodes, "") > 0) chip.nodes.clear();
  return chip;
}

void note_pci_id(Hardware& hardware, const PciFunction& function) {
  if (function.vendor == 0) return;
  if (!is_known_tpu(hardware.pci_device)) {
    hardware.pci_device = function.device;
    hardware.pci_subsystem = function.subsystem_device;
  } else if (is_known_tpu(function.device) && function.device != hardware.pci_device) {
    throw std::runtime_error(fmt::format(
        "the TPU at {} has the PCI id {:#06x} and others have {:#06x}; one host cannot mix "
        "generations, so remove one kind from it",
        function.address, function.device, hardware.pci_device));
  }
}

bool leads_to(const fs::path& root, const std::string& node, const Chip& chip) {
  const auto name = node.substr(node.rfind('/') + 1);
  if (chip.pci_address.empty() || !common::is_node(root / node.substr(1))) return false;
  if (!chip.uses_vfio()) {
    std::error_code absent;
    return fs::equivalent(root / "sys/class/accel" / name / "device",
                          root / "sys/bus/pci/devices" / chip.pci_address, absent);
  }
  const auto address = chip.functions > 1 ? chip.pci_address.substr(0, chip.pci_address.rfind('.'))
                                          : chip.pci_address;
  return std::ranges::any_of(
      common::entry_names(root / "sys/kernel/iommu_groups" / name / "devices"),
      [&](const std::string& member) { return member.starts_with(address); });
}

bool has_vfio_control(const fs::path& root) { return common::is_node(root / "dev/vfio/vfio"); }

}  // namespace

std::optional<Hardware> confirm(const fs::path& host_root, const std::vector<const Chip*>& chips) {
  Hardware hardware{.has_vfio_control = has_vfio_control(host_root)};
  for (const auto* chip : chips) {
    if (chip == nullptr || chip->nodes.empty()) return std::nullopt;
    for (const auto& node : chip->nodes) {
      if (!leads_to(host_root, node, *chip)) return std::nullopt;
    }
    hardware.chips.push_back(*chip);
  }
  return hardware;
}

Hardware discover(const fs::path& host_root, common::PciBus& pci, bool expect_chips) {
  const auto accel_nodes = common::numbered_nodes(host_root / "dev", "accel");
  const auto vfio_nodes = common::numbered_nodes(host_root / "dev/vfio", "");
  if (accel_nodes.empty() && vfio_nodes.empty() && !expect_chips) return {};

  const auto bus = pci.scan();
  auto functions = accel_functions(host_root, accel_nodes, bus.functions);
  const bool by_accel_nodes = !functions.empty();
  if (!by_accel_nodes) functions = vfio_functions(host_root, vfio_nodes, bus.functions);
  drop_repeated_addresses(functions);
  const auto nodeless = join_with_bus(functions, bus.functions, by_accel_nodes);

  Hardware hardware{
      .has_vfio_control = has_vfio_control(host_root),
      .unreadable = unreadable_functions(host_root, accel_nodes, vfio_nodes, bus.functions),
      .problems = bus.problems};
  for (const auto& function : functions) note_pci_id(hardware, function.pci);
  for (const auto& function : nodeless) note_pci_id(hardware, function.pci);
  const auto lacks_address = [](const Function& function) { return function.pci.address.empty(); };
  if (std::ranges::any_of(functions, lacks_address)) {
    // These are the chips behind the nodes, but which is which would be a guess.
    hardware.unmatched_functions = static_cast<int>(nodeless.size());
  } else {
    functions.insert(functions.end(), nodeless.begin(), nodeless.end());
  }

  std::map<std::string, std::vector<Function>> by_chip;
  for (auto& function : functions) by_chip[chip_id(function)].push_back(std::move(function));
  for (auto& [id, members] : by_chip) hardware.chips.push_back(make_chip(id, std::move(members)));
  return hardware;
}

}  // namespace polydra::tpu
