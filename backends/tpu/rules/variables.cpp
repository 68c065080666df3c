#include "tpu/rules/variables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

namespace polydra::tpu {
namespace {

constexpr int vbar_control_port = 8353;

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
  // Containers on TPU7x may form one slice, whose workers only the workload can number.
  if (slice.is_single_host() && !slice.accelerator.traits().chiplets) worker = {0, "localhost"};
  if (slice.worker && chips == slice.chip_count) worker = slice.worker;
  if (!worker) return;
  variables["TPU_WORKER_ID"] = std::to_string(worker->id);
  variables["TPU_WORKER_HOSTNAMES"] = worker->hostnames;
}

void add_numa_nodes(Variables& variables, const Machine& machine, const std::vector<int>& indexes) {
  std::set<int> nodes;
  for (const int index : indexes) {
    const auto* place = machine.at_index(index);
    if (place != nullptr && place->seat.numa_node) nodes.insert(*place->seat.numa_node);
  }
  if (nodes.empty()) return;
  variables["WORKLOAD_NIC_PREFERRED_NUMA"] = fmt::format("{}", fmt::join(nodes, ","));
}

}  // namespace

Variables host_variables(const Machine& machine, const std::string& node_ip) {
  std::vector<int> all(machine.slice.chip_count);
  std::iota(all.begin(), all.end(), 0);
  return subset_variables(machine, all, node_ip);
}

Variables subset_variables(const Machine& machine, const std::vector<int>& indexes,
                           const std::string& node_ip) {
  const auto& slice = machine.slice;
  const int chips = static_cast<int>(indexes.size());
  Variables variables;
  // Told neither the topology nor to look for it, libtpu would take the host for the whole slice.
  if (!slice.topology_pending) variables["TPU_SKIP_MDS_QUERY"] = "true";
  if (!node_ip.empty()) {
    variables["VBAR_CONTROL_SERVICE_URL"] = fmt::format("{}:{}", node_ip, vbar_control_port);
  }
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

}  // namespace polydra::tpu
