#include <algorithm>
#include <cstdlib>

#include "tt/machine.hpp"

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

/// Without the fabric agent, this is the id that the vendor's runtime gives a card without cables.
std::string unique_id(const Chip& chip) {
  if (chip.wiring) return std::to_string(chip.wiring->asic.unique_id);
  const bool by_serial = chip.slot.device == wormhole && !chip.place;
  const auto& hex = by_serial ? chip.slot.serial : chip.slot.unique_id;
  return hex.empty() ? "" : std::to_string(std::strtoull(hex.c_str(), nullptr, 16));
}

std::string arch(const Chip& chip) {
  const bool told = chip.wiring && !chip.wiring->asic.arch.empty();
  return told ? chip.wiring->asic.arch : std::string(arch_of(chip.slot.device));
}

std::int64_t chip_id(const Chip& chip) {
  return chip.wiring ? chip.wiring->asic.chip_id : chip.rank;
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

/// Publishes the attributes that chips, boards and trays all have.
void describe_unit(const Machine& machine, const Chips& chips, const char* unit, DeviceSink out) {
  const auto& first =
      **std::ranges::min_element(chips, [](auto* a, auto* b) { return chip_id(*a) < chip_id(*b); });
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
  out.int_attribute("boardType", first.board.type);
  out.string_attribute("chipArch", arch(first));
  out.string_attribute("uniqueID", unique_id(first));
  out.int_attribute("chipCount", asics);
  if (first.wiring || first.place) {
    out.int_attribute("trayID", first.wiring ? first.wiring->asic.tray_id : first.place->tray);
  }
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
}

Device device_like(const Machine& machine, const Chip& chip) {
  return {.hardware_id = chip.slot.hardware_id,
          .name = chip.name(),
          .model = std::string(chip.board.name),
          .pci_address = chip.slot.address,
          .driver_version = machine.driver_version,
          .firmware_version = chip.slot.firmware};
}

/// "tray-1", or "board-0" after its first chip.
std::string assembly_name(const Chips& assembly) {
  const auto& first = *assembly.front();
  return first.place ? first.assembly_id() : "board-" + std::to_string(first.slot.number);
}

void join_groups(const Machine& machine, const Chip& chip, DeviceSink out) {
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
}

void publish_chip(const Machine& machine, const Chip& chip, DeviceSink out) {
  out.device(device_like(machine, chip));
  describe_unit(machine, {&chip}, "chip", out);
  out.int_attribute("chipID", chip_id(chip));
  out.string_attribute("pciAddress", chip.slot.address);
  if (!chip.slot.unique_id.empty()) out.string_attribute("asicID", chip.slot.unique_id);
  join_groups(machine, chip, out);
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
  describe_unit(machine, chips, unit, out);
  out.int_attribute("chipDeviceCount", static_cast<std::int64_t>(chips.size()));
}

/// Labels with the one value, or with "mixed" and all of the values under the plural key.
void label_set(const std::string& key, const std::string& plural,
               const std::set<std::string_view>& values, LabelSink out) {
  std::string joined;
  for (const auto value : values) (joined += joined.empty() ? "" : ".") += value;
  out.label(key, values.size() == 1 ? joined : "mixed");
  if (values.size() > 1) out.label(plural, joined);
}

}  // namespace

void publish_devices(const Machine& machine, DeviceSink out) {
  for (const auto& chip : machine.chips) {
    if (chip.listed) publish_chip(machine, chip, out);
  }
  for (const auto& [id, chips] : machine.assemblies()) {
    if (is_whole(chips) && chips.front()->listed) publish_assembly(machine, chips, out);
  }
  for (const auto& problem : machine.problems) out.problem(problem);
}

void publish_labels(const Machine& machine, LabelSink out) {
  if (machine.functions.empty()) return;
  const std::string domain = "tenstorrent.com/";
  std::set<std::string_view> families;
  std::set<std::string_view> products;
  for (const auto& function : machine.functions) {
    families.insert(family_of(function.device));
    products.insert(function.board.product);
  }
  out.label(domain + "device.present", "true");
  out.label(domain + "accelerator.count", std::to_string(machine.functions.size()));
  label_set(domain + "accelerator.family", domain + "accelerator.families", families, out);
  label_set(domain + "accelerator.product", domain + "accelerator.products", products, out);

  std::int64_t asics = 0;
  std::set<std::string_view> archs;
  for (const auto& chip : machine.chips) {
    if (!chip.wiring || !chip.on_bus) continue;
    asics += chip.asic_count();
    archs.insert(arch_of(chip.slot.device));
  }
  if (asics == 0) return;
  out.label(domain + "asic.count", std::to_string(asics));
  out.label(domain + "asic.arch", std::string(archs.size() == 1 ? *archs.begin() : "mixed"));
}

}  // namespace polydra::tt
