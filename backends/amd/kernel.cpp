#include "kernel.hpp"

#include <algorithm>
#include <cstdio>
#include <polydra/common/pci.hpp>
#include <stdexcept>

namespace polydra::amd {
namespace {

namespace fs = std::filesystem;

constexpr const char* kfd_nodes = "/sys/class/kfd/kfd/topology/nodes";
constexpr const char* mode_file = "current_compute_partition";

using Properties = std::map<std::string, std::uint64_t>;

/// Reads lines of a key and a number, such as "simd_count 304" or "ue: 0".
Properties parse_properties(std::string_view text) {
  Properties properties;
  for (const auto line : common::split(text, '\n')) {
    const auto words = common::split(common::trim(line), ' ');
    const auto value = words.size() == 2 ? common::parse_unsigned(words[1]) : std::nullopt;
    if (value) properties.emplace(common::trim(words[0], ":"), *value);
  }
  return properties;
}

/// As read_attribute, but sets `is_refused` if the kernel answers EPERM.
std::string read_guarded(const fs::path& path, bool& is_refused) {
  try {
    return std::string(common::trim(common::read_file(path).value_or("")));
  } catch (const std::system_error& error) {
    is_refused = is_refused || error.code() == std::errc::operation_not_permitted;
    return {};
  }
}

struct DrmNodes {
  std::optional<int> card;
  std::optional<int> render;
};

DrmNodes read_drm_nodes(const fs::path& device) {
  DrmNodes nodes;
  for (const auto& name : common::entry_names(device / "drm")) {
    if (const auto card = common::number_after("card", name)) nodes.card = card;
    if (const auto render = common::number_after("renderD", name)) nodes.render = render;
  }
  return nodes;
}

struct KfdNode {
  /// The GPU's PCI address without its function, for which the partition's index stands in.
  std::string slot;
  Partition partition;
  Properties properties;
};

struct Topology {
  std::vector<KfdNode> nodes;
  bool has_refused = false;
  /// The card for each render node of a further partition. These exist in every mode.
  std::map<int, int> partition_cards;
};

KfdNode make_node(int number, Properties properties, Properties memory) {
  const auto location = static_cast<unsigned>(properties["location_id"]);
  std::array<char, 24> slot{};
  std::snprintf(slot.data(), slot.size(), "%04x:%02x:%02x.",
                static_cast<unsigned>(properties["domain"]), location >> 8 & 0xff,
                location >> 3 & 0x1f);
  const auto amount = [&](const char* key) { return static_cast<std::int64_t>(properties[key]); };
  const Partition partition{
      .index = static_cast<int>(location & 7),
      .kfd_node = number,
      .render = static_cast<int>(properties["drm_render_minor"]),
      .simds = amount("simd_count"),
      .compute_units = amount("simd_count") / std::max<std::int64_t>(amount("simd_per_cu"), 1),
      .xccs = std::clamp<std::int64_t>(amount("num_xcc"), 1, 8),
      .memory = static_cast<std::int64_t>(memory["size_in_bytes"])};
  return {slot.data(), partition, std::move(properties)};
}

Topology read_topology(const Host& host) {
  Topology topology;
  const auto nodes = host.machine_path(kfd_nodes);
  for (const auto& name : common::entry_names(nodes)) {
    const auto read = [&](const char* file) {
      return parse_properties(read_guarded(nodes / name / file, topology.has_refused));
    };
    const auto number = common::number_after("", name);
    auto properties = read("properties");
    if (!number || properties["simd_count"] == 0) continue;
    topology.nodes.push_back(
        make_node(*number, std::move(properties), read("mem_banks/0/properties")));
  }
  const auto platform = host.machine_path("/sys/devices/platform");
  for (const auto& name : common::entry_names(platform)) {
    // Kernels differ in what follows: "_7" or ".7".
    if (!name.starts_with("amdgpu_xcp")) continue;
    const auto [card, render] = read_drm_nodes(platform / name);
    if (card && render) topology.partition_cards[*render] = *card;
  }
  return topology;
}

// KFD's unique_id cannot join partitions to their GPU: on some systems each has its own.
void add_partitions(Probe& probe, const DrmNodes& own, Topology& topology) {
  auto& layout = probe.layout;
  for (auto& node : topology.nodes) {
    auto partition = node.partition;
    if (own.card && partition.render == own.render) {
      partition.index = 0;
      partition.card = *own.card;
      layout.gfx_target = static_cast<std::int64_t>(node.properties["gfx_target_version"]);
      layout.hive = node.properties["hive_id"];
      layout.kfd_unique_id = node.properties["unique_id"];
    } else if (probe.address.starts_with(node.slot) &&
               topology.partition_cards.contains(partition.render)) {
      partition.card = topology.partition_cards.at(partition.render);
    } else {
      continue;
    }
    layout.partitions.push_back(partition);
  }
  std::ranges::sort(layout.partitions, {}, &Partition::index);
  // While the kernel rebuilds the nodes, they may not fit the mode.
  if (!layout.partitions.empty() &&
      (layout.partitions.front().render != own.render ||
       layout.partitions.back().index >= layout.parts_in(layout.compute_mode)))
    layout.partitions.clear();
  probe.is_refused = topology.has_refused && layout.lacks_partitions();
}

/// In the form that AMD's labels and attributes have.
std::string product_name(std::string name, std::uint16_t pci_device) {
  const auto* instinct = instinct_of(pci_device);
  if (name.empty() && instinct != nullptr) return std::string("AMD_Instinct_") + instinct->name;
  std::erase_if(name, [](char c) { return c == '(' || c == ')' || c < ' ' || c > '~'; });
  std::ranges::replace(name, ' ', '_');
  return name;
}

void probe_gpu(Probe& probe, const fs::path& directory, Topology& topology) {
  // The driver refuses some of these with EPERM for as long as it resets the GPU.
  const auto read = [&](const char* file) {
    return read_guarded(directory / file, probe.is_resetting);
  };
  auto& layout = probe.layout;
  probe.unique_id = read("unique_id");
  layout.product = product_name(read("product_name"), probe.pci_device);
  layout.vbios = read("vbios_version");
  layout.compute_mode = common::slug(read(mode_file));
  layout.memory_mode = common::slug(read("current_memory_partition"));
  layout.can_split_memory = !read("available_memory_partition").empty();
  const auto available = read("available_compute_partition");
  for (const auto mode : common::split(available, ',')) {
    if (!common::slug(mode).empty()) layout.available_modes.insert(common::slug(mode));
  }
  const auto own = read_drm_nodes(directory);
  probe.render = own.render;
  add_partitions(probe, own, topology);
}

}  // namespace

std::vector<Probe> probe_functions(const Host& host) {
  std::vector<Probe> probes;
  std::optional<Topology> topology;
  for (const auto& function : common::find_pci_functions(host, pci_vendor)) {
    auto& probe = probes.emplace_back(Probe{function.address, function.device, function.numa_node,
                                            function.driver, function.fatal_errors});
    if (!probe.is_bound()) continue;
    if (!topology) topology = read_topology(host);
    probe_gpu(probe, function.directory, *topology);
  }
  return probes;
}

const Product* instinct_of(std::uint16_t pci_device) {
  const auto found = std::ranges::find(instincts, pci_device, &Product::pci_device);
  return found != instincts.end() ? &*found : nullptr;
}

std::optional<std::string> read_compute_mode(const fs::path& pci_dir) {
  const auto mode = common::read_attribute(pci_dir / mode_file);
  return mode ? std::optional(common::slug(*mode)) : std::nullopt;
}

void write_compute_mode(const fs::path& pci_dir, const std::string& mode) {
  try {
    common::overwrite_file(pci_dir / mode_file, mode + "\n");
  } catch (const std::system_error& error) {
    const int cause = error.code().value();
    const char* advice =
        cause == EBUSY ? "; a process has /dev/kfd open for this GPU, or on older kernels for any "
                         "GPU. End it, or set the modes beforehand and turn partition_on_demand off"
        : cause == EPERM ? "; the GPU may be in a reset"
        : cause == EROFS || cause == EACCES
            ? "; partition_on_demand needs root and a writable /sys, and does not work in a VF"
            : "; see the kernel's log";
    throw std::runtime_error("the GPU " + pci_dir.filename().string() + " cannot be switched to " +
                             mode + ": " + error.what() + advice);
  }
}

std::optional<std::int64_t> read_used_memory(const Host& host, const Partition& partition) {
  return common::read_number(host.machine_path(kfd_nodes) / std::to_string(partition.kfd_node) /
                             "mem_banks/0/used_memory");
}

std::map<std::string, ErrorCounts> read_error_counts(const fs::path& pci_dir) {
  constexpr std::string_view prefix = "aca_";
  constexpr std::string_view suffix = "_err_count";
  std::map<std::string, ErrorCounts> blocks;
  for (const auto& name : common::entry_names(pci_dir / "ras")) {
    // MI300 has its counts in aca_BLOCK. Both kinds of file give the driver's running totals.
    const auto block = name.starts_with(prefix) ? name.substr(prefix.size())
                       : name.ends_with(suffix) ? name.substr(0, name.size() - suffix.size())
                                                : "";
    if (block.empty()) continue;
    auto& counts = blocks[block];
    const auto text = common::read_attribute(pci_dir / "ras" / name).value_or("");
    for (const auto& [kind, count] : parse_properties(text))
      counts[kind] = static_cast<std::int64_t>(count);
  }
  return blocks;
}

std::optional<BadPages> read_bad_pages(const fs::path& pci_dir) {
  const auto text = common::read_attribute(pci_dir / "ras/gpu_vram_bad_pages");
  if (!text) return std::nullopt;
  BadPages pages;
  for (const auto line : common::split(*text, '\n')) {
    const auto flag = common::trim(common::split(line, ':').back());
    if (flag == "R") ++pages.retired;
    if (flag == "P") ++pages.pending;
    if (flag == "F") ++pages.failed;
  }
  return pages;
}

}  // namespace polydra::amd
