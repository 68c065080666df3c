#include "nvidia/edits.hpp"

#include <fmt/core.h>

#include "nvidia/driver/nodes.hpp"

namespace polydra::nvidia {
namespace {

std::vector<Node> nodes_for(const ClaimedDevice& device, const Offer& offer,
                            const DeviceNodes& nodes) {
  const auto& gpu = *offer.gpu;
  if (const auto fault = nodes.fault(gpu); !fault.empty())
    throw std::runtime_error(fmt::format("{}: {}", device.name, fault));
  if (offer.compute != nullptr) return nodes.for_mig_device(gpu, *offer.instance, *offer.compute);
  const bool exists = !offer.is_mig() && gpu.mig_mode != MigMode::enabled;
  if (exists || device.unprepared || device.admin) return nodes.for_gpu(gpu);
  throw std::runtime_error(
      offer.is_mig()
          ? fmt::format("someone has removed the MIG device {}; create a new claim", device.name)
          : fmt::format("{} is in MIG mode, so it cannot be used whole", device.name));
}

Hook linker_hook(const ContainerFiles& files, const Machine& machine) {
  Hook hook{.stage = "createContainer",
            .path = files.hook,
            .args = {files.hook.filename(), "--driver-version", machine.driver_version},
            .timeout_seconds = 30};
  for (const auto& library : files.driver.libraries) hook.args.push_back(library.first);
  return hook;
}

void add_files(const ContainerFiles& files, const Machine& machine, EditSink out) {
  for (const auto* mounts : {&files.driver.libraries, &files.driver.others}) {
    for (const auto& [path, source] : *mounts)
      out.mount({path, source, "ro,nosuid,nodev,rbind,rprivate"});
  }
  for (const auto& [path, source] : files.driver.sockets)
    out.mount({path, source, "nosuid,nodev,rbind,rprivate,noexec"});
  // NVIDIA's runtime would otherwise add whichever GPUs the image names.
  out.env("NVIDIA_VISIBLE_DEVICES", "void");
  if (!files.driver.libcuda_directory.empty())
    out.env("NVIDIA_CTK_LIBCUDA_DIR", files.driver.libcuda_directory);
  out.hook(linker_hook(files, machine));
}

}  // namespace

void add_edits(const Claim& claim, const Scan& scan, const ContainerFiles& files,
               const Settings& settings, const Host& host, EditSink out) {
  if (!scan.machine.failure.empty()) throw std::runtime_error(scan.machine.failure);
  if (!files.hook_failure.empty()) throw std::runtime_error(files.hook_failure);
  if (!scan.driver || files.driver.libraries.empty())
    throw std::runtime_error("the driver's libraries have not been found yet");
  const DeviceNodes nodes(host, scan.driver->root);
  for (std::size_t i = 0; i < claim.devices.size(); ++i) {
    const auto& device = claim.devices[i];
    wanted_time_slice(device);
    out.for_device(i);
    for (const auto& node : nodes_for(device, find_offer(scan.machine, settings, device), nodes))
      out.node(node);
  }
  for (const auto& request : claim.requests()) {
    out.for_request(request.first);
    for (const auto& node : nodes.for_every_holder(settings.extra_nodes)) out.node(node);
    add_files(files, scan.machine, out);
  }
}

}  // namespace polydra::nvidia
