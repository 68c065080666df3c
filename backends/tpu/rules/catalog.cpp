#include "tpu/rules/catalog.hpp"

#include <algorithm>
#include <array>
#include <polydra/common/text.hpp>

namespace polydra::tpu {
namespace {

// clang-format off
constexpr std::array<Family, 10> all_families{{
    {.name = "v2", .pci_device = 0x0027, .pci_subsystem = 0x004e,
     .usual_accelerator = "tpu-v2-device", .memory_gib = 8, .axes = 2, .longest_axis = 16,
     .separate_cores = true},
    {.name = "v3", .pci_device = 0x0027, .pci_subsystem = 0x004f,
     .usual_accelerator = "tpu-v3-device", .memory_gib = 16, .axes = 2, .longest_axis = 32,
     .separate_cores = true},
    {.name = "v4", .pci_device = 0x005e, .usual_accelerator = "tpu-v4-podslice", .memory_gib = 32,
     .ici_resiliency = true, .flat_default = true},
    {.name = "v4 lite", .pci_device = 0x0056, .usual_accelerator = "tpu-v4-lite-device",
     .memory_gib = 8, .cores = 1, .axes = 2, .longest_axis = 16},
    {.name = "v5e", .pci_device = 0x0063, .usual_accelerator = "tpu-v5-lite-podslice",
     .memory_gib = 16, .cores = 1, .axes = 2, .longest_axis = 16, .wraps_by_axis = true,
     .needs_vfio = true},
    {.name = "v5p", .pci_device = 0x0062, .usual_accelerator = "tpu-v5p-slice", .memory_gib = 95,
     .ici_resiliency = true, .needs_vfio = true},
    {.name = "v6e", .pci_device = 0x006f, .usual_accelerator = "tpu-v6e-slice", .memory_gib = 32,
     .cores = 1, .axes = 2, .longest_axis = 16, .wraps_by_axis = true, .needs_vfio = true,
     .needs_vbar = true},
    {.name = "tpu7x", .pci_device = 0x0076, .usual_accelerator = "tpu7x", .memory_gib = 192,
     .ici_resiliency = true, .needs_vfio = true, .needs_vbar = true, .multi_function = true,
     .chiplets = true, .separate_cores = true},
    {.name = "tpu8i", .pci_device = 0x0083, .usual_accelerator = "tpu8i", .memory_gib = 288,
     .needs_vfio = true, .needs_vbar = true, .multi_function = true, .separate_cores = true},
    // It has one core, but GKE's device plugin counts two in every type that is not a lite one.
    {.name = "tpu8t", .pci_device = 0x007c, .usual_accelerator = "tpu8t", .memory_gib = 216,
     .needs_vfio = true, .needs_vbar = true, .multi_function = true},
}};
// clang-format on

constexpr Family newer_family{.needs_vbar = true};

struct Name {
  std::string_view accelerator, generation, family;
};

// A Cloud TPU type maps to the first name whose generation it starts with.
constexpr std::array<Name, 13> names{{
    {"tpu-v2-device", "v2", "v2"},
    {"tpu-v2-slice", "v2", "v2"},
    {"tpu-v3-device", "v3", "v3"},
    {"tpu-v3-slice", "v3", "v3"},
    {"tpu-v4-lite-device", "v4lite", "v4 lite"},
    {"tpu-v4-podslice", "v4", "v4"},
    {"tpu-v5-lite-podslice", "v5litepod", "v5e"},
    {"tpu-v5-lite-device", "v5lite", "v5e"},
    {"tpu-v5p-slice", "v5p", "v5p"},
    {"tpu-v6e-slice", "v6e", "v6e"},
    {"tpu7x", "tpu7x", "tpu7x"},
    {"tpu8i", "tpu8i", "tpu8i"},
    {"tpu8t", "tpu8t", "tpu8t"},
}};

// Nothing is sold under these, but Google's driver accepts them.
constexpr std::array<Name, 4> loose_names{{
    {"tpu-v3", "v3", "v3"},
    {"tpu-v3-podslice", "v3", "v3"},
    {"tpu-v4", "v4", "v4"},
    {"tpu-v4-slice", "v4", "v4"},
}};

/// From TPU7x on, the name is "tpu", a number and perhaps a letter.
bool is_generation_name(std::string_view name) {
  if (!name.empty() && name.back() >= 'a' && name.back() <= 'z') name.remove_suffix(1);
  return common::number_after("tpu", name).has_value();
}

std::optional<Accelerator> find_in(std::span<const Name> table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &Name::accelerator);
  if (found == table.end()) return std::nullopt;
  return Accelerator{std::string(name), std::string(found->generation),
                     std::ranges::find(all_families, found->family, &Family::name)};
}

}  // namespace

const Family& Accelerator::traits() const { return family != nullptr ? *family : newer_family; }

std::span<const Family> families() { return all_families; }

const Family* find_family(std::uint16_t pci_device, std::uint16_t pci_subsystem) {
  for (const auto& family : all_families) {
    if (family.pci_device == pci_device &&
        (family.pci_subsystem == 0 || family.pci_subsystem == pci_subsystem)) {
      return &family;
    }
  }
  return nullptr;
}

bool is_known_tpu(std::uint16_t pci_device) {
  return std::ranges::count(all_families, pci_device, &Family::pci_device) > 0;
}

bool may_be_tpu(std::uint16_t pci_device) {
  constexpr std::array<std::uint16_t, 3> nvme_gvnic_pixel{0x001f, 0x0042, 0xabcd};
  return std::ranges::count(nvme_gvnic_pixel, pci_device) == 0;
}

std::optional<Accelerator> find_accelerator(std::string_view name) {
  if (auto found = find_in(names, name)) return found;
  if (auto found = find_in(loose_names, name)) return found;
  if (is_generation_name(name)) return Accelerator{std::string(name), std::string(name)};
  return std::nullopt;
}

std::string accelerator_names() {
  std::string list;
  for (const auto& name : names) list.append(list.empty() ? "" : ", ").append(name.accelerator);
  return list;
}

std::string accelerator_of_type(std::string_view type) {
  auto lowered = common::lower(type);
  const auto generation = common::split(lowered, '-').front();
  if (is_generation_name(generation)) return std::string(generation);
  for (const auto& name : names) {
    if (generation.starts_with(name.generation)) return std::string(name.accelerator);
  }
  return lowered;
}

}  // namespace polydra::tpu
