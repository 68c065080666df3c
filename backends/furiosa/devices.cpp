#include <fmt/core.h>

#include <algorithm>
#include <polydra/common/text.hpp>
#include <set>

#include "furiosa/machine.hpp"

namespace polydra::furiosa {
namespace {

// The vendor's library has one architecture for both products.
constexpr const char* arch = "rngd";

void publish_unit(const Machine& machine, const Unit& unit, DeviceSink out) {
  const auto& card = *unit.card;
  const auto& cores = unit.cores;
  const auto memory_gib = card.memory_gib() / cores_per_card * cores.count;
  const auto firmware = parse_version(card.slot.firmware);
  Device device{.hardware_id = unit.hardware_id(),
                .name = unit.name(),
                .model = card.product(),
                .pci_address = card.slot.address,
                .driver_version = machine.driver_version ? machine.driver_version->semver() : "",
                .firmware_version = firmware ? firmware->semver() : "",
                .secondary = !cores.is_whole_card()};
  if (device.secondary) {
    device.resource_name = fmt::format("furiosa.ai/rngd-{}core.{}gb", cores.count, memory_gib);
  }
  out.device(device);
  out.capacity("core", cores.count);
  out.capacity("memory", memory_gib << 30);
  out.string_attribute("arch", arch);
  out.int_attribute("index", card.index);
  out.string_attribute("uuid", card.slot.unique_id);
  out.string_attribute("pcieBusID", card.slot.address);
  if (card.numa_node) out.int_attribute("numaNode", *card.numa_node);
  if (machine.driver_version) out.version_attribute("driverVersion", device.driver_version);
  if (firmware) out.version_attribute("firmwareVersion", device.firmware_version);
  out.string_attribute("unit", device.secondary ? "partition" : "card");
  out.string_attribute("product", card.product());
  out.string_attribute("model", device.model);
  out.int_attribute("coreCount", cores.count);
  out.int_attribute("firstCore", cores.first);
  if (!card.slot.serial.empty()) out.string_attribute("serial", card.slot.serial);
  if (card.locality.socket) out.int_attribute("socket", *card.locality.socket);
  if (!card.locality.root_port.empty()) out.string_attribute("pcieBridge", card.locality.root_port);
}

void consume(const Unit& unit, DeviceSink out) {
  // If the set were named by slot, a removed card would pass its taint on to its replacement.
  const auto set = "card-" + common::slug(unit.card->slot.hardware_id);
  for (int i = 0; i < unit.cores.count; ++i) {
    out.consumes(set, fmt::format("core-{}", unit.cores.first + i));
  }
}

void join_groups(const Machine& machine, const Card& card, DeviceSink out) {
  const auto& [root_port, socket] = card.locality;
  std::set<int> below_bridge;
  bool has_other_socket = false;
  for (const auto& other : machine.cards) {
    if (other.locality.root_port == root_port) below_bridge.insert(other.slot.number);
    has_other_socket = has_other_socket || other.locality.socket != socket;
  }
  if (!root_port.empty() && below_bridge.size() > 1) {
    out.group(fmt::format("bridge-{}", *below_bridge.begin()));
  }
  if (socket && has_other_socket) out.group(fmt::format("socket-{}", *socket));
}

void label_version(const std::string& key, const Version& version, LabelSink out) {
  out.label(key, version.release());
  out.label(key + ".major", std::to_string(version.numbers[0]));
  out.label(key + ".minor", std::to_string(version.numbers[1]));
  out.label(key + ".patch", std::to_string(version.numbers[2]));
  out.label(key + ".metadata", version.metadata);
  out.label(key + ".prerelease", version.prerelease);
}

}  // namespace

void publish_devices(const Machine& machine, const std::vector<Cores>& partitions, DeviceSink out) {
  auto runs = partitions;
  runs.insert(runs.begin(), Cores{});
  for (const auto& card : machine.cards) {
    for (const auto& cores : runs) {
      publish_unit(machine, {&card, cores}, out);
      if (!partitions.empty()) consume({&card, cores}, out);
      if (cores.is_whole_card()) join_groups(machine, card, out);
    }
  }
  for (const auto& problem : machine.problems) out.problem(problem);
}

void publish_labels(const Machine& machine, LabelSink out) {
  if (machine.cards.empty()) return;
  out.label("furiosa.ai/npu.count", std::to_string(machine.cards.size()));
  out.label("furiosa.ai/npu.family", arch);
  out.label("furiosa.ai/npu.product", arch);
  if (machine.driver_version) {
    label_version("furiosa.ai/driver.version", *machine.driver_version, out);
  }
  const auto firmware = parse_version(machine.cards.front().slot.firmware);
  const bool same_on_all = std::ranges::all_of(
      machine.cards, [&](auto& card) { return parse_version(card.slot.firmware) == firmware; });
  if (firmware && same_on_all) label_version("furiosa.ai/firmware.version", *firmware, out);
}

}  // namespace polydra::furiosa
