#include "tpu/rules/variables.hpp"

#include <fmt/format.h>

#include <numeric>
#include <polydra/common/text.hpp>
#include <set>
#include <stdexcept>

namespace polydra::tpu {
namespace {

/// What a container is told that it is part of.
struct View {
  std::optional<Shape> block;  ///< Its own chips; unset if not even that is to be said.
  std::optional<Shape> shape;  ///< The slice; unset if it is unknown or left to the pod.
  std::string topology;        ///< The shape as it was written.
  bool alone = false;          ///< No other container has chips that work with these.
};

Shape checked_topology(const std::string& text, const Slice& slice, int chips) {
  const auto refusal = [&](const std::string& why) {
    return std::runtime_error(fmt::format(
        "the parameter {} is {}, which {}; give the shape of the slice that the pod is part of, or "
        "{}",
        slice_topology_parameter, common::quote(text), why, topology_from_pod));
  };
  const auto shape = parse_shape(text);
  if (!shape) throw refusal("is not of the form 2x4 or 2x2x4");
  if (const auto why = why_impossible(*shape, slice.accelerator.traits())) {
    throw refusal("cannot exist: " + *why);
  }
  if (slice.shape && !shape->fits_in(*slice.shape)) {
    throw refusal(fmt::format("does not fit in this host's {} slice", slice.topology));
  }
  const auto block = block_of(chips);
  if (!block || !divide(*shape, *block)) {
    throw refusal(fmt::format("cannot be built from requests of {} chips", chips));
  }
  return *shape;
}

View view_of(const Slice& slice, int chips, const Membership& membership) {
  const auto block = block_of(chips);
  if (membership.topology == topology_from_pod) return {.block = block};
  const auto& family = slice.accelerator.traits();
  if (!membership.topology.empty()) {
    const auto shape = checked_topology(membership.topology, slice, chips);
    return {block, shape, topology_text(shape, family), shape == block};
  }
  if (slice.is_dynamic) return {.block = block};
  if (!slice.shape) return {};
  // GKE makes one slice of the containers that share a TPU7x host. Ray and vLLM use part of any
  // host alone. All of them keep the host's type and topology, and change only the bounds.
  const bool shares_slice = chips < slice.chip_count && family.chiplets && membership.joins_others;
  return {block, slice.shape, slice.topology, slice.is_single_host() && !shares_slice};
}

void add_type(Variables& variables, const Accelerator& accelerator, const View& view) {
  variables["TPU_TOPOLOGY"] = view.topology;
  variables["TPU_ACCELERATOR_TYPE"] = fmt::format(
      "{}-{}", accelerator.generation, view.shape.value().chips() * accelerator.traits().cores);
}

/// libtpu's defaults suit only the whole of a TPU that is sold as a single device.
bool needs_bounds(const Slice& slice, int chips) {
  return slice.accelerator.name.ends_with("slice") || slice.accelerator.traits().chiplets ||
         chips < slice.chip_count || !slice.is_single_host();
}

void add_bounds(Variables& variables, const Slice& slice, const View& view) {
  const auto& family = slice.accelerator.traits();
  const auto block = view.block.value();
  variables["CHIPS_PER_HOST_BOUNDS"] = variables["TPU_CHIPS_PER_HOST_BOUNDS"] = bounds_text(block);
  variables["ALT"] = variables["TPU_TOPOLOGY_ALT"] = "false";
  // Whether it is on depends on the shape, but that it is off holds for any.
  if (family.ici_resiliency && (view.shape ? view.shape->is_cube() : !slice.ici_resiliency)) {
    variables["ENABLE_ICI_RESILIENCY"] = slice.ici_resiliency ? "true" : "false";
  }
  if (!view.shape) return;
  variables["HOST_BOUNDS"] = variables["TPU_HOST_BOUNDS"] =
      bounds_text(view.alone ? Shape() : divide(*view.shape, block).value());
  variables["WRAP"] = variables["TPU_TOPOLOGY_WRAP"] = wrap_text(*view.shape, family);
}

void add_worker(Variables& variables, const Slice& slice, const View& view, bool is_whole_host) {
  std::optional<Worker> worker;
  // The platform numbers the whole hosts of the whole slice.
  if (is_whole_host && view.shape == slice.shape) worker = slice.worker;
  if (view.alone) worker = {0, "localhost"};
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

}  // namespace

Variables host_variables(const Machine& machine, const std::string& vbar_url) {
  std::vector<int> all(machine.slice.chip_count);
  std::iota(all.begin(), all.end(), 0);
  return subset_variables(machine, all, vbar_url);
}

Variables subset_variables(const Machine& machine, const std::vector<int>& indexes,
                           const std::string& vbar_url, const Membership& membership) {
  const auto& slice = machine.slice;
  const auto& family = slice.accelerator.traits();
  const int chips = static_cast<int>(indexes.size());
  const bool is_whole_host = chips == slice.chip_count;
  const auto view = view_of(slice, chips, membership);
  Variables variables;
  // Told neither the topology nor to look for it, libtpu would take the host for the whole slice.
  if (!slice.topology_pending || view.block) variables["TPU_SKIP_MDS_QUERY"] = "true";
  if (!vbar_url.empty()) variables["VBAR_CONTROL_SERVICE_URL"] = vbar_url;
  if (view.shape) add_type(variables, slice.accelerator, view);
  if (view.block && needs_bounds(slice, chips)) add_bounds(variables, slice, view);
  if (membership.topology != topology_from_pod) add_worker(variables, slice, view, is_whole_host);
  // Ray removes the hosts' bounds from a task that has every visible chip, and torch_xla starts a
  // process for each chip in sysfs unless these say otherwise. For more chips, or a chip of two
  // cores, they would override the bounds with which both divide the container among processes.
  if (view.alone && chips == 1 && !is_whole_host && !family.separate_cores &&
      !membership.joins_others) {
    variables["TPU_CHIPS_PER_PROCESS_BOUNDS"] = variables["TPU_PROCESS_BOUNDS"] = "1,1,1";
  }
  if (family.chiplets && chips > 1) add_numa_nodes(variables, machine, indexes);
  return variables;
}

}  // namespace polydra::tpu
