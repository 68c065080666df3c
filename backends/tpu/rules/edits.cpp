#include "tpu/rules/edits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "tpu/rules/machine.hpp"
#include "tpu/rules/vbar.hpp"

namespace polydra::tpu {
namespace {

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

Membership membership_of(Mode mode, const ClaimedDevice& device) {
  const auto omitted = list_items(parameter(device, omit_env_parameter));
  // A device plugin's variables yield to the pod's own.
  return {.topology = parameter(device, slice_topology_parameter),
          .joins_others = mode == Mode::device_plugin || is_omitted("TPU_WORKER_ID", omitted) ||
                          is_omitted("TPU_HOST_BOUNDS", omitted)};
}

/// libtpu counts indexes among the nodes that it can open, so they are right only in a privileged
/// container. Paths are right in any container, and libtpu prefers them.
void add_visible_chips(Variables& variables, const Machine& machine, const Hardware& hardware,
                       const std::vector<int>& indexes) {
  variables["TPU_VISIBLE_CHIPS"] = fmt::format("{}", fmt::join(indexes, ","));
  // Paths would also override the indexes with which a framework divides a whole host.
  if (std::ssize(indexes) == machine.slice.chip_count) return;
  std::vector<std::string> paths;
  for (const int index : indexes) {
    const auto& nodes = hardware.find(machine.at_index(index)->record.id)->nodes;
    // GKE gives only indexes on TPU7x, where libtpu is reported to find no chip by its paths.
    if (nodes.size() > 1) return;
    paths.push_back(nodes.front());
  }
  variables["TPU_VISIBLE_DEVICE_PATHS"] = fmt::format("{}", fmt::join(paths, ","));
}

RequestEdits request_edits(Mode mode, const std::vector<const ClaimedDevice*>& devices,
                           const Machine& machine, const Hardware& hardware,
                           const EditContext& context) {
  const auto& first = *devices.front();
  std::vector<int> indexes(devices.size());
  std::ranges::transform(devices, indexes.begin(), [&](const ClaimedDevice* device) {
    return machine.find(device->hardware_id)->index;
  });
  std::ranges::sort(indexes);
  const auto refusal = why_unusable(machine, indexes, mode);
  // Google's driver describes the whole host to every request, and a restart must not change that.
  const bool as_whole_host = context.adopted || (first.admin && refusal);
  if (refusal && !as_whole_host) throw std::runtime_error(*refusal);
  auto variables = as_whole_host ? host_variables(machine, context.vbar_url)
                                 : subset_variables(machine, indexes, context.vbar_url,
                                                    membership_of(mode, first));
  if (parameter(first, visible_chips_parameter) == "true") {
    add_visible_chips(variables, machine, hardware, indexes);
  }
  if (context.metrics_port && !first.admin) {
    variables["TPU_RUNTIME_METRICS_PORTS"] = metrics_ports(*context.metrics_port, machine, indexes);
  }
  return {without_omitted(std::move(variables), first), log_mount(mode, first, context),
          list_items(parameter(first, omit_env_parameter)), vbar_mount(context.vbar_url)};
}

}  // namespace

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
    try {
      edits.requests.emplace(request,
                             request_edits(claim.mode, devices, machine, hardware, context));
    } catch (const std::runtime_error& error) {
      if (claim.mode != Mode::dra) throw;
      throw std::runtime_error(fmt::format("request \"{}\": {}", request, error.what()));
    }
  }
  return edits;
}

}  // namespace polydra::tpu
