#include <algorithm>

#include "tt/machine.hpp"
#include "tt/meshes.hpp"

namespace polydra::tt {
namespace {

constexpr std::size_t longest_value = 64;

/// Joins as many of the sorted numbers as fit in an attribute.
template <class Range, class Pick>
std::string number_list(const Range& items, const Pick& pick) {
  std::set<std::uint64_t> numbers;
  for (const auto& item : items) numbers.insert(pick(item));
  std::string list;
  for (const auto number : numbers) {
    const auto next = (list.empty() ? "" : ",") + std::to_string(number);
    if (list.size() + next.size() > longest_value) break;
    list += next;
  }
  return list;
}

std::string arch(const Chip& chip) {
  const bool told = chip.wiring && !chip.wiring->asic.arch.empty();
  return told ? chip.wiring->asic.arch : std::string(arch_of(chip.slot.device));
}

/// A bundle's version has four parts, and semver three.
std::string firmware_semver(const std::string& bundle) {
  if (std::ranges::count(bundle, '.') != 3) return {};
  const auto last = bundle.rfind('.');
  return bundle.substr(0, last) + (bundle.ends_with(".0") ? "" : "+" + bundle.substr(last + 1));
}

void consume(const Chip& chip, DeviceSink out) {
  if (chip.assembly_id().empty()) return;
  out.consumes(chip.assembly_id(),
               "chip-" + std::to_string(chip.place ? chip.place->location : chip.slot.number));
}

template <class Pick>
auto common_to(const Chips& chips, const Pick& pick) {
  const auto value = pick(*chips.front());
  const bool agreed =
      std::ranges::all_of(chips, [&](const Chip* chip) { return pick(*chip) == value; });
  return agreed ? value : std::nullopt;
}

void describe_fabric(const Chips& chips, DeviceSink out) {
  const auto group = common_to(chips, [](const Chip& chip) {
    return chip.wiring ? std::optional(chip.wiring->group) : std::nullopt;
  });
  if (!group) return;
  out.string_attribute("fabricGroup", std::to_string(*group));
  std::int64_t exits = 0;
  std::set<std::uint64_t> peers;
  for (const auto* chip : chips) {
    exits += chip->wiring->exits;
    peers.insert(chip->wiring->peers.begin(), chip->wiring->peers.end());
  }
  out.int_attribute("exitLinkCount", exits);
  out.string_attribute("peerUniqueIDs", number_list(peers, std::identity()));
  if (const auto link = chips.front()->wiring->host_link) {
    out.string_attribute("hostLink", std::to_string(*link));
  }
}

void describe_tray(const Chip& chip, DeviceSink out) {
  if (!chip.wiring && !chip.place) return;
  out.int_attribute("trayID", chip.wiring ? chip.wiring->asic.tray_id : chip.place->tray);
}

/// Publishes the attributes that every device has. Where its chips may differ, `first` decides.
void describe_unit(const Machine& machine, const Chips& chips, const Chip& first, const char* unit,
                   DeviceSink out) {
  std::int64_t asics = 0;
  std::int64_t memory = 0;
  for (const auto* chip : chips) {
    asics += chip->asic_count();
    memory += chip->memory();
    consume(*chip, out);
  }
  out.capacity("memory", memory);
  out.string_attribute("vendor", "tenstorrent");
  out.string_attribute("unit", unit);
  out.string_attribute("boardName", std::string(first.board.name));
  out.string_attribute("model", std::string(first.board.name));
  out.int_attribute("boardType", first.board.type);
  out.string_attribute("chipArch", arch(first));
  out.string_attribute("uniqueID", first.unique_id());
  out.int_attribute("chipCount", asics);
  if (!first.slot.serial.empty()) out.string_attribute("boardSerial", first.slot.serial);
  if (const auto node = common_to(chips, [](const Chip& chip) { return chip.numa_node; })) {
    out.int_attribute("numaNode", *node);
  }
  const auto firmware = firmware_semver(first.slot.firmware);
  if (!firmware.empty()) out.version_attribute("firmwareVersion", firmware);
  if (!machine.driver_version.empty()) {
    out.version_attribute("driverVersion", machine.driver_version);
  }
  describe_fabric(chips, out);
  if (const auto group = host_group_id(machine.host_record); !group.empty()) {
    out.string_attribute("hostGroup", group);
    out.int_attribute("hostGroupSize", std::ssize(machine.host_record.group.hosts));
  }
}

Device device_like(const Machine& machine, const Chip& chip) {
  return {.hardware_id = chip.slot.hardware_id,
          .name = chip.name(),
          .model = std::string(chip.board.name),
          .pci_address = chip.slot.address,
          .driver_version = machine.driver_version,
          .firmware_version = chip.slot.firmware};
}

void join_groups(const Machine& machine, const Meshes& meshes, const Chip& chip, DeviceSink out) {
  Chips assembly;
  std::set<int> cabled;
  for (const auto& other : machine.chips) {
    if (other.assembly_id() == chip.assembly_id()) assembly.push_back(&other);
    if (chip.wiring && other.wiring && other.wiring->group == chip.wiring->group) {
      cabled.insert(other.slot.number);
    }
  }
  if (!chip.assembly_id().empty() && is_whole(assembly)) out.group(assembly_name(assembly));
  if (cabled.size() > 1) out.group("fabric-" + std::to_string(*cabled.begin()));
  for (const auto& mesh : meshes.found) {
    if (std::ranges::count(mesh.chips, &chip) > 0) out.group(mesh.name());
  }
}

void publish_chip(const Machine& machine, const Meshes& meshes, const Chip& chip, DeviceSink out) {
  out.device(device_like(machine, chip));
  describe_unit(machine, {&chip}, chip, "chip", out);
  describe_tray(chip, out);
  out.int_attribute("chipID", chip.chip_id());
  out.string_attribute("pciAddress", chip.slot.address);
  if (!chip.slot.unique_id.empty()) out.string_attribute("asicID", chip.slot.unique_id);
  join_groups(machine, meshes, chip, out);
  if (!chip.wiring) {
    if (chip.place) out.int_attribute("asicLocation", chip.place->location);
    return;
  }
  const auto& wiring = *chip.wiring;
  out.int_attribute("asicLocation", wiring.asic.location);
  out.int_attribute("linkCount", wiring.links);
  out.string_attribute("linkedChipIDs",
                       number_list(wiring.neighbours, [](const auto& one) { return one.second; }));
  if (wiring.remotes.empty()) return;
  out.string_attribute("remoteChipIDs", number_list(wiring.remotes, std::mem_fn(&Asic::chip_id)));
  out.string_attribute("remoteUniqueIDs",
                       number_list(wiring.remotes, std::mem_fn(&Asic::unique_id)));
}

void publish_assembly(const Machine& machine, const Chips& chips, DeviceSink out) {
  const auto& first = *chips.front();
  const char* unit = first.place ? "tray" : "board";
  auto device = device_like(machine, first);
  device.hardware_id = first.assembly_id();
  device.name = "tt-" + assembly_name(chips);
  device.resource_name = std::string("tenstorrent.com/") + unit;
  device.secondary = true;
  // A board keeps its first chip's address, by which the agent sees that it was replaced.
  if (first.place) device.pci_address.clear();
  out.device(device);
  const auto& lowest = **std::ranges::min_element(chips, {}, &Chip::chip_id);
  describe_unit(machine, chips, lowest, unit, out);
  describe_tray(lowest, out);
  out.int_attribute("chipDeviceCount", static_cast<std::int64_t>(chips.size()));
}

void publish_mesh(const Machine& machine, const Mesh& mesh, DeviceSink out) {
  const auto& first = *mesh.chips.front();
  auto device = device_like(machine, first);
  device.hardware_id = mesh.hardware_id();
  device.name = "tt-" + mesh.name();
  device.resource_name = "tenstorrent.com/mesh";
  device.secondary = true;
  device.pci_address.clear();
  out.device(device);
  describe_unit(machine, mesh.chips, first, "mesh", out);
  std::string chip_ids;
  for (const auto* chip : mesh.chips) {
    (chip_ids += chip_ids.empty() ? "" : ",") += std::to_string(chip->chip_id());
  }
  out.string_attribute("chipIDs", chip_ids);
  out.string_attribute("trayIDs", std::to_string(first.wiring->asic.tray_id) + "," +
                                      std::to_string(mesh.chips.back()->wiring->asic.tray_id));
  out.string_attribute("meshName", "4x2_Mesh_horizontal");
  out.string_attribute("meshShape", "4x2");
  out.int_attribute("meshRows", mesh_rows);
  out.int_attribute("meshCols", mesh_columns);
  out.int_attribute("chipDeviceCount", static_cast<std::int64_t>(mesh.chips.size()));
}

}  // namespace

void publish_devices(const Machine& machine, DeviceSink out) {
  const auto meshes = find_meshes(machine);
  for (const auto& chip : machine.chips) {
    if (chip.listed) publish_chip(machine, meshes, chip, out);
  }
  for (const auto& [id, chips] : machine.assemblies()) {
    if (is_whole(chips) && chips.front()->listed) publish_assembly(machine, chips, out);
  }
  for (const auto& mesh : meshes.found) publish_mesh(machine, mesh, out);
  for (const auto& problem : machine.problems) out.problem(problem);
  for (const auto& problem : meshes.problems) out.problem(problem);
}

}  // namespace polydra::tt
