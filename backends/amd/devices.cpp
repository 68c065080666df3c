#include "devices.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <polydra/common/modes.hpp>
#include <polydra/common/text.hpp>

#include "kernel.hpp"

namespace polydra::amd {
namespace {

std::string hex(std::uint64_t value) {
  std::array<char, 16> digits{};
  return {digits.data(),
          std::to_chars(digits.data(), digits.data() + digits.size(), value, 16).ptr};
}

// The kernel tells a family only through an ioctl. Every Instinct is of this one.
std::string family_of(const Gpu& gpu) {
  return instinct_of(gpu.pci_device) != nullptr || gpu.layout.gfx_target / 100 == 904 ? "AI" : "";
}

/// 90010 is gfx90a.
std::string gfx_name(std::int64_t target) {
  if (target <= 0) return {};
  return "gfx" + std::to_string(target / 10000) + hex(target / 100 % 100) + hex(target % 100);
}

void add_attributes(const Offer& offer, const Machine& machine, DeviceSink out) {
  const auto& gpu = offer.gpu;
  const auto& layout = gpu.layout;
  const auto text = [&](const char* name, const std::string& value) {
    if (!value.empty()) out.string_attribute(name, value);
  };
  text("type", offer.is_whole() ? "amdgpu" : "amdgpu-partition");
  text(offer.is_whole() ? "pciAddr" : "parentPciAddr", gpu.address);
  text("deviceID", "0x" + hex(gpu.pci_device));
  // KFD's id may change with the mode, and a switch must not change what is published.
  if (!offer.is_whole())
    text("parentDeviceID", gpu.switches ? gpu.id : std::to_string(layout.kfd_unique_id));
  text("uniqueID", gpu.id);
  text("productName", layout.product);
  text("family", family_of(gpu));
  text("gfxTarget", gfx_name(layout.gfx_target));
  text("driverSrcVersion", machine.driver_source_version);
  text("partitionProfile", offer.profile());
  text("computePartition", offer.mode);
  text("memoryPartition", layout.memory_mode);
  text("xgmiHive", layout.hive != 0 ? hex(layout.hive) : "");
  // The kernel's own driver has no version. The agent publishes any other.
  if (machine.driver_version.empty()) out.version_attribute("driverVersion", "0.0.0");
  if (gpu.numa_node) out.int_attribute("numaNode", *gpu.numa_node);
  if (offer.is_on_demand()) return;
  out.int_attribute("cardIndex", offer.partition.card);
  out.int_attribute("renderIndex", offer.partition.render);
}

void publish_offer(const Offer& offer, const Machine& machine, bool mixed_names, DeviceSink out) {
  const auto& gpu = offer.gpu;
  const bool is_named_gpu = !mixed_names || offer.profile().empty();
  out.device({.hardware_id = offer.hardware_id,
              .name = offer.name,
              .model = gpu.layout.product,
              .pci_address = gpu.address,
              .driver_version = machine.driver_version,
              .firmware_version = gpu.layout.vbios,
              .resource_name = "amd.com/" + (is_named_gpu ? "gpu" : offer.profile()),
              .secondary = offer.is_on_demand(),
              .may_share = true,
              .on_demand = offer.is_on_demand()});
  add_attributes(offer, machine, out);
  if (offer.partition.memory > 0) out.capacity("memory", offer.partition.memory);
  out.capacity("computeUnits", offer.partition.compute_units);
  out.capacity("simdUnits", offer.partition.simds);
  if (!offer.is_on_demand()) out.group(std::to_string(gpu.first_number + offer.index));
  if (!gpu.switches) return;
  std::set<int> sizes;
  for (const auto& mode : gpu.layout.available_modes) sizes.insert(gpu.layout.parts_in(mode));
  common::consume_in_mode(out, "gpu-" + common::slug(gpu.id), sizes, offer.parts, offer.index);
}

/// How many devices have each value.
using Tally = std::map<std::string, int>;

void label_tally(const std::string& name, Tally values, LabelSink out) {
  values.erase("");
  const auto key = "amd.com/gpu." + name;
  for (const auto& [value, count] : values) {
    out.label("beta." + key + "." + value, std::to_string(count));
    if (values.size() > 1) {
      out.label(key + "." + value, std::to_string(count));
    } else {
      out.label(key, value);
      out.label("beta." + key, value);
    }
  }
}

}  // namespace

void publish_devices(const Machine& machine, bool mixed_names, DeviceSink out) {
  for (const auto& offer : machine.offers) publish_offer(offer, machine, mixed_names, out);
  for (const auto& gpu : machine.gpus) {
    // A partition of the present mode that is missing has failed, and so is not named here.
    for (const std::string mode : compute_modes) {
      if (gpu.layout.compute_mode.empty() || mode == gpu.layout.compute_mode) continue;
      out.configured_away(mode == "spx" ? gpu.id : gpu.id + "-" + mode + "-*");
    }
  }
}

std::set<std::string> profiles_of(const Machine& machine) {
  std::set<std::string> profiles;
  for (const auto& offer : machine.offers) {
    if (!offer.is_on_demand() && !offer.profile().empty()) profiles.insert(offer.profile());
  }
  return profiles;
}

void publish_labels(const Machine& machine, LabelSink out) {
  std::map<std::string, Tally> tallies;
  for (const auto& offer : machine.offers) {
    if (offer.is_on_demand()) continue;
    const auto gib = (offer.partition.memory + (1 << 29)) >> 30;
    ++tallies["device-id"][hex(offer.gpu.pci_device)];
    ++tallies["product-name"][offer.gpu.layout.product];
    ++tallies["family"][family_of(offer.gpu)];
    ++tallies["vram"][gib > 0 ? std::to_string(gib) + "G" : ""];
    ++tallies["cu-count"][std::to_string(offer.partition.compute_units)];
    ++tallies["simd-count"][std::to_string(offer.partition.simds)];
  }
  for (const auto& [name, values] : tallies) label_tally(name, values, out);

  const auto label = [&](const std::string& name, const std::string& value) {
    if (!value.empty()) out.label("amd.com/gpu." + name, value);
  };
  const auto any = [&](const auto& test) {
    return std::ranges::any_of(machine.gpus, test, &Gpu::layout) ? "true" : "false";
  };
  label("driver-version", machine.driver_version);
  label("driver-src-version", machine.driver_source_version);
  label("compute-partitioning-supported",
        any([](const Layout& layout) { return !layout.available_modes.empty(); }));
  label("memory-partitioning-supported",
        any([](const Layout& layout) { return layout.can_split_memory; }));
  const auto profiles = profiles_of(machine);
  if (profiles.size() == 1) label("compute-memory-partition", *profiles.begin());
}

}  // namespace polydra::amd
