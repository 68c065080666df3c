#include "tpu/rules/edits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <stdexcept>

#include "tpu/rules/machine.hpp"
#include "tpu/rules/vbar.hpp"

namespace polydra::tpu {
namespace {

/// What a container is told that it is part of.
struct View {
  std::string topology;
  Shape shape;
  Shape block;
};

void add_bounds(Variables& variables, const Slice& slice, const View& view) {
  const auto& family = slice.accelerator.traits();
  variables["CHIPS_PER_HOST_BOUNDS"] = variables["TPU_CHIPS_PER_HOST_BOUNDS"] =
      bounds_text(view.block);
  variables["HOST_BOUNDS"] = variables["TPU_HOST_BOUNDS"] =
      bounds_text(divide(view.shape, view.block).value());
  variables["ALT"] = variables["TPU_TOPOLOGY_ALT"] = "false";
  variables["WRAP"] = variables["TPU_TOPOLOGY_WRAP"] = wrap_text(view.shape, family);
  if (family.ici_resiliency && view.shape.is_cube()) {
    variables["ENABLE_ICI_RESILIENCY"] = slice.ici_resiliency ? "true" : "false";
  }
}

void add_geometry(Variables& variables, const Slice& slice, int chips) {
  const auto& accelerator = slice.accelerator;
  const auto& family = accelerator.traits();
  const bool whole_host = chips == slice.chip_count;
  View view{slice.topology, *slice.shape, block_of(chips).value()};
  // Part of a single host is a TPU of its own; part of a larger slice stays a member of it.
  if (!whole_host && slice.is_single_host()) {
    view.shape = view.block;
    view.topology = topology_text(view.block, family);
  }
  variables["TPU_TOPOLOGY"] = view.topology;
  variables["TPU_ACCELERATOR_TYPE"] =
      fmt::format("{}-{}", accelerator.generation, view.shape.chips() * family.cores);
  // libtpu's defaults suit only the whole of a TPU that is sold as a single device.
  if (accelerator.name.ends_with("slice") || family.chiplets || !whole_host ||
      !slice.is_single_host()) {
    add_bounds(variables, slice, view);
  }
}

void add_worker(Variables& variables, const Slice& slice, int chips) {
  std::optional<Worker> worker;
  const bool whole_host = chips == slice.chip_count;
  // Containers that share a TPU7x host may form one slice, and only the workload can number them.
  if (slice.is_single_host() && (whole_host || !slice.accelerator.traits().chiplets))
    worker = {0, "localhost"};
  if (slice.worker && whole_host) worker = slice.worker;
  if (!worker) return;
  variables["TPU_WORKER_ID"] = std::to_string(worker->id);
  variables["TPU_WORKER_HOSTNAMES"] = worker->hostnames;
}

void add_numa_nodes(Variables& variables, const Machine& machine, const std::vector<int>& indexes) {
  std::set<int> nodes;
  for (const int index : indexes) {
    const auto* slot = machine.at_index(index);
    if (slot != nullptr && slot->record.numa_node) nodes.insert(*slot->record.numa_node);
  }
  if (nodes.empty()) return;
  variables["WORKLOAD_NIC_PREFERRED_NUMA"] = fmt::format("{}", fmt::join(nodes, ","));
}

std::string parameter(const ClaimedDevice& device, const char* name) {
  const auto found = device.parameters.find(name);
  return found != device.parameters.end() ? found->second : "";
}

Variables without_omitted(Variables variables, const ClaimedDevice& device) {
  const auto patterns = list_items(parameter(device, omit_env_parameter));
  std::erase_if(variables, [&](const auto& entry) { return is_omitted(entry.first, patterns); });
  return variables;
}

DeviceEdits device_edits(const Claim& claim, const ClaimedDevice& device, const Machine& machine,
                         const Hardware& hardware) {
  const auto* chip = hardware.find(device.hardware_id);
  if (chip == nullptr || chip->nodes.empty() || machine.find(chip->id) == nullptr) {
    throw std::runtime_error(
        fmt::format("the chip {} ({}) has no device node now; see the kernel's log for why",
                    device.name, device.hardware_id));
  }
  DeviceEdits edits{.nodes = chip->nodes};
  if (chip->uses_vfio() ||
      (machine.slice.accelerator.traits().needs_vfio && hardware.has_vfio_control)) {
    edits.nodes.emplace_back("/dev/vfio/vfio");
  }
  if (claim.mode == Mode::dra) {
    edits.variables = without_omitted({{claim_variable(device.name), claim.holder}}, device);
  }
  return edits;
}

std::optional<Mount> log_mount(Mode mode, const ClaimedDevice& device, const EditContext& context) {
  // Nobody would make a directory on the host, and a mount of ours would hide the user's own.
  if (mode == Mode::standalone) return std::nullopt;
  // Admin access is never prepared, so it has no directory on the host.
  if (device.admin) {
    return Mount{container_log_dir, "tmpfs", "rw,nosuid,nodev,mode=1777", "tmpfs"};
  }
  return Mount{container_log_dir, context.log_dir, "rw,nosuid,nodev,bind"};
}

/// Mounts the directory, since the socket is replaced when its agent restarts. A socket works on a
/// read-only mount, and no tenant can then put its own in that place.
std::optional<Mount> vbar_mount(const std::string& url) {
  if (url != vbar_socket_url) return std::nullopt;
  return Mount{vbar_socket_dir, vbar_socket_dir, "ro,nosuid,nodev,bind"};
}

/// Lists a port for each device node, since each node may have a process of its own.
std::string metrics_ports(std::int64_t first, const Machine& machine,
                          const std::vector<int>& indexes) {
  std::vector<std::int64_t> ports;
  for (const int index : indexes) {
    for (int i = 0; i < machine.at_index(index)->record.functions; ++i) ports.push_back(first++);
  }
  return fmt::format("{}", fmt::join(ports, ","));
}

RequestEdits request_edits(Mode mode, const std::vector<const ClaimedDevice*>& devices,
                           const Machine& machine, const EditContext& context) {
  const auto& first = *devices.front();
  std::vector<int> indexes(devices.size());
  std::ranges::transform(devices, indexes.begin(), [&](const ClaimedDevice* device) {
    return machine.find(device->hardware_id)->index;
  });
  std::ranges::sort(indexes);
  const auto refusal = why_unusable(machine, indexes, mode);
  // Google's driver describes the whole host to every request, and a restart must not change that.
  const bool as_whole_host = context.adopted || (first.admin && refusal);
  if (refusal && !as_whole_host) {
    throw std::runtime_error(
        mode == Mode::dra ? fmt::format("request \"{}\": {}", first.request, *refusal) : *refusal);
  }
  auto variables = as_whole_host ? host_variables(machine, context.vbar_url)
                                 : subset_variables(machine, indexes, context.vbar_url);
  if (parameter(first, visible_chips_parameter) == "true") {
    variables["TPU_VISIBLE_CHIPS"] = fmt::format("{}", fmt::join(indexes, ","));
  }
  if (context.metrics_port && !first.admin) {
    variables["TPU_RUNTIME_METRICS_PORTS"] = metrics_ports(*context.metrics_port, machine, indexes);
  }
  return {without_omitted(std::move(variables), first), log_mount(mode, first, context),
          list_items(parameter(first, omit_env_parameter)), vbar_mount(context.vbar_url)};
}

}  // namespace

Variables host_variables(const Machine& machine, const std::string& vbar_url) {
  std::vector<int> all(machine.slice.chip_count);
  std::iota(all.begin(), all.end(), 0);
  return subset_variables(machine, all, vbar_url);
}

Variables subset_variables(const Machine& machine, const std::vector<int>& indexes,
                           const std::string& vbar_url) {
  const auto& slice = machine.slice;
  const int chips = static_cast<int>(indexes.size());
  Variables variables;
  // Told neither the topology nor to look for it, libtpu would take the host for the whole slice.
  if (!slice.topology_pending) variables["TPU_SKIP_MDS_QUERY"] = "true";
  if (!vbar_url.empty()) variables["VBAR_CONTROL_SERVICE_URL"] = vbar_url;
  if (slice.shape) add_geometry(variables, slice, chips);
  add_worker(variables, slice, chips);
  if (slice.accelerator.traits().chiplets && chips > 1) add_numa_nodes(variables, machine, indexes);
  return variables;
}

std::string claim_variable(const std::string& device_name) {
  auto name = fmt::format("TPU_DEVICE_{}_RESOURCE_CLAIM", device_name);
  std::ranges::replace(name, '-', '_');
  return name;
}

bool is_omitted(const std::string& name, const std::vector<std::string>& patterns) {
  return std::ranges::any_of(patterns, [&](std::string_view pattern) {
    if (!pattern.ends_with('*')) return name == pattern;
    return name.starts_with(pattern.substr(0, pattern.size() - 1));
  });
}

Edits plan_edits(const Claim& claim, const Machine& machine, const Hardware& hardware,
                 const EditContext& context) {
  Edits edits;
  for (const auto& device : claim.devices) {
    edits.devices.push_back(device_edits(claim, device, machine, hardware));
  }
  for (const auto& [request, devices] : claim.requests()) {
    edits.requests.emplace(request, request_edits(claim.mode, devices, machine, context));
  }
  return edits;
}

}  // namespace polydra::tpu
