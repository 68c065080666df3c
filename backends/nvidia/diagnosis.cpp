#include "nvidia/diagnosis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <polydra/common/pci.hpp>

#include "nvidia/driver/nodes.hpp"

namespace polydra::nvidia {
namespace {

void check_nodes(const Scan& scan, const Host& host, FindingSink out) {
  const DeviceNodes nodes(host, scan.driver->root);
  std::set<std::string> faults;
  for (const auto& gpu : scan.machine.gpus) {
    if (gpu.answers()) faults.insert(nodes.fault(gpu));
  }
  faults.erase("");
  for (const auto& fault : faults)
    out.failure(fault, "An agent that has the privileges for NVIDIA GPUs does that by itself.");
  const auto links = nodes.missing_links(scan.machine);
  if (links.empty()) return;
  out.warning(
      fmt::format("these links to NVIDIA's device nodes are missing: {}", fmt::join(links, ", ")),
      "With systemd's cgroups, systemctl daemon-reload then takes the GPUs from running "
      "containers. Let the agent write to /dev, or make each link with ln -s.");
}

void check_fabric(const ContainerFiles& files, const Host& host, FindingSink out) {
  const auto functions = common::find_pci_functions(host, pci_vendor);
  const bool has_nvswitch = std::ranges::any_of(functions, [](const auto& function) {
    return common::read_number(function.directory / "class").value_or(0) >> 8 == 0x0680;
  });
  const bool has_manager = std::ranges::any_of(files.driver.sockets, [](const auto& socket) {
    return socket.first.parent_path().filename() == "nvidia-fabricmanager";
  });
  if (!has_nvswitch || has_manager) return;
  out.warning("the machine has NVSwitches, but Fabric Manager's socket is not in the driver root",
              "CUDA fails with error 802 until nvidia-fabricmanager runs, in the driver's version. "
              "If it runs and listens on TCP, nothing is wrong.");
}

}  // namespace

void diagnose(const Scan& scan, const ContainerFiles& files, const Host& host, FindingSink out) {
  const auto& machine = scan.machine;
  if (machine.gpus.empty()) {
    if (scan.on_bus.empty()) return;
    out.warning(
        fmt::format("the NVIDIA GPUs at {} are not offered: {}", fmt::join(scan.on_bus, ", "),
                    machine.failure.empty() ? "NVML lists none" : machine.failure),
        "Check the driver with nvidia-smi. If these GPUs are not for containers, set "
        "backends.nvidia.enabled = false.");
    return;
  }
  out.ok(fmt::format("driver {} is in {}, and gives containers {} files", machine.driver_version,
                     scan.driver->root.path().string(),
                     files.driver.libraries.size() + files.driver.others.size()));
  if (files.driver.libcuda_directory.empty()) {
    out.failure(fmt::format("the driver root {} has no libcuda.so.{}, so CUDA would fail",
                            scan.driver->root.path().string(), machine.driver_version),
                "Install the driver's compute libraries, in that version.");
  }
  check_nodes(scan, host, out);
  check_fabric(files, host, out);
}

}  // namespace polydra::nvidia
