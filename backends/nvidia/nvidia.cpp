// NVIDIA GPUs: what the ABI's calls mean for them.
#include <fmt/format.h>

#include <polydra/backend.hpp>
#include <polydra/common/health.hpp>

#include "nvidia/diagnosis.hpp"
#include "nvidia/driver/hook_file.hpp"
#include "nvidia/driver/nodes.hpp"
#include "nvidia/driver/programs.hpp"
#include "nvidia/preparer.hpp"
#include "nvidia/rules/devices.hpp"
#include "nvidia/rules/labels.hpp"
#include "nvidia/rules/topology.hpp"
#include "nvidia/telemetry.hpp"

namespace polydra::nvidia {
namespace {

bool has_fabric_on_demand(const DriverRoot& root) {
  const auto file = root.resolve("/usr/share/nvidia/nvswitch/fabricmanager.cfg");
  const auto text = file ? common::read_attribute(root.local(*file)).value_or("") : "";
  return std::ranges::any_of(common::split(text, '\n'), [](std::string_view line) {
    return common::trim(line) == "FABRIC_MODE=1";
  });
}

class Nvidia {
 public:
  static void describe(Description out) {
    out.identity({.driver_name = "gpu.nvidia.com",
                  .version = POLYDRA_VERSION,
                  .cdi_kind = "nvidia.com/gpu",
                  .resource_name = "nvidia.com/gpu",
                  .concurrent = true,
                  .poll_ms = common::fallback_poll_ms,
                  .keeps_open = true});
    describe_settings(out);
    out.yield_to("nvidia.com/gpu*");
    out.yield_to("nvidia.com/mig-*");
  }

  explicit Nvidia(Host host) : host_(host) {
    host.watch(host.machine_path("/dev"));
    for (const auto& root : candidate_roots(settings_.driver_root)) {
      if (root != "/") host.watch(host.machine_path(root));
    }
  }

  void enumerate(DeviceSink out) {
    out.await_pci_vendor(pci_vendor);
    // A package upgrade installs this file while the old agent still runs.
    if (host_.abi_minor() == 0)
      return out.problem(
          "no GPU is offered, because this agent cannot yield to NVIDIA's own driver; upgrade it");
    // NVML's first answer may come only after this call, and the timer then tells the host.
    timer_.run_while(true);
    const auto scan = scanner_.scan_briefly();
    published_.set(*scan);
    timer_.run_while(scan->driver || !scan->on_bus.empty() || !settings_.driver_root.empty());
    if (scan->driver) out.needs(Access::device, "/dev/nvidiactl", "for NVML");
    if (scanner_.is_stalled())
      throw std::runtime_error("NVML has not answered for 5 minutes; see dmesg for Xids");
    if (scan->machine.gpus.empty()) return explain_absence(*scan, out);

    std::vector<std::string> problems;
    faults_.follow_scan(scan->machine, problems);
    if (!host_.read_only()) make_nodes(*scan);
    find_files(*scan);
    publish_devices(scan->machine, settings_, out);
    for (const auto& gpu : scan->machine.gpus) {
      if (gpu.answers() && !gpu.reports_xids)
        problems.push_back(gpu.name() + " reports no Xids, so only its polled state shows a fault");
    }
    for (const auto& problem : problems) out.problem(problem);
  }

  void health(HealthSink out) const {
    const auto scan = published_.get();
    if (scan->machine.gpus.empty()) return;
    const auto faults = faults_.faults();
    const bool fabric_is_on_demand = has_fabric_on_demand(scan->driver->root);
    const DeviceNodes nodes(host_, scan->driver->root);
    for (const auto& gpu : scan->machine.gpus) {
      auto obstacle = nodes.fault(gpu);
      if (obstacle.empty()) obstacle = files_.get()->hook_failure;
      for (const auto& offer : offers_of(gpu, settings_)) {
        auto verdict = judge(offer, faults, settings_, fabric_is_on_demand);
        if (verdict.health == Health::healthy && !obstacle.empty())
          verdict = {Health::degraded, obstacle};
        if (verdict.health != Health::healthy)
          out.report(offer.hardware_id(), verdict.health, verdict.reason);
      }
    }
  }

  void edits(const Claim& claim, EditSink out) const {
    add_edits(claim, *scanner_.latest(), *files_.get(), settings_, host_, out);
  }

  void prepare(const Claim& claim) const {
    if (!host_.read_only()) preparer_.prepare(claim, *adopted_.get());
  }

  void unprepare(const Claim& claim) const {
    if (!host_.read_only()) preparer_.unprepare(claim, adopted_.get()->devices_of(claim.holder));
  }

  void reset_devices(const Claim& devices) const {
    if (host_.read_only()) throw std::runtime_error("a read-only run resets nothing");
    for (const auto& device : devices.devices) preparer_.reset(device, devices.held);
  }

  void adopt(AdoptionSink out) {
    adopted_.set(read_old_claims(host_));
    const auto claims = adopted_.get();
    for (const auto& refusal : claims->refusals) host_.warn(refusal);
    adopt_claims(*claims, scanner_.latest()->machine, settings_, out);
  }

  void telemetry(const std::vector<Usage>& /*usages*/, ReadingSink out) { telemetry_.report(out); }

  void labels(LabelSink out) const {
    const auto scan = scanner_.latest();
    Platform platform{
        common::read_attribute(host_.machine_path("/sys/class/dmi/id/product_name")).value_or("")};
    for (const auto& gpu : scan->machine.gpus) {
      if (const auto pci_class = common::read_number(common::pci_dir(host_, gpu.address) / "class"))
        platform.pci_classes.insert(*pci_class >> 8);
    }
    for (const auto& [key, value] : node_labels(scan->machine, settings_, platform))
      out.label(key, value);
  }

  [[nodiscard]] std::int64_t affinity(const std::vector<std::string>& hardware_ids) const {
    return nvidia::affinity(scanner_.latest()->machine, hardware_ids);
  }

  void diagnose_node(FindingSink out) const {
    diagnose(*published_.get(), *files_.get(), host_, out);
  }

 private:
  // To leave out GPUs that were served would say that they have failed, and could evict their pods.
  void explain_absence(const Scan& scan, DeviceSink out) const {
    if (scan.machine.failure.empty()) return;
    const auto is_still_there = [&](const Gpu& gpu) {
      return scan.driver || std::ranges::count(scan.on_bus, gpu.address) > 0;
    };
    if (std::ranges::any_of(faults_.known_gpus(), is_still_there))
      throw std::runtime_error(scan.machine.failure);
    if (!scan.on_bus.empty() || !settings_.driver_root.empty())
      out.problem("no GPU is offered: " + scan.machine.failure);
  }

  void make_nodes(const Scan& scan) {
    const auto& root = scan.driver->root;
    if (DeviceNodes(host_, root).lacks_uvm_module() && !std::exchange(has_tried_uvm_, true)) {
      try {
        load_uvm_module(*scan.driver);
      } catch (const std::runtime_error& error) {
        host_.warn(fmt::format("cannot load nvidia-uvm: {}", error.what()));
      }
    }
    const DeviceNodes nodes(host_, root);
    host_.watch(nodes.directory());
    nodes.make_missing(scan.machine);
  }

  void find_files(const Scan& scan) {
    ContainerFiles files{find_driver_files(host_, *scan.driver, scan.machine.driver_version),
                         hook_path(host_, settings_.hook_dir)};
    for (const auto& path : files.driver.watched) host_.watch(path);
    host_.watch(files.hook);
    try {
      if (!host_.read_only() && !(has_installed_hook_ && common::is_node(files.hook)))
        install_hook(files.hook);
      has_installed_hook_ = true;
    } catch (const std::runtime_error& error) {
      // An earlier release's hook still serves.
      if (::access(files.hook.c_str(), X_OK) != 0) {
        files.hook_failure =
            fmt::format("the container hook cannot be installed: {}; set backends.nvidia.hook_dir",
                        error.what());
      }
    }
    files_.set(std::move(files));
  }

  const Host host_;
  const Settings settings_ = read_settings(host_);
  const Changes changes_{host_};
  FaultLog faults_{host_, settings_};
  Scanner scanner_{host_, settings_, changes_, faults_};
  const Preparer preparer_{host_, settings_, changes_, faults_, scanner_};
  Telemetry telemetry_{settings_, scanner_, faults_};
  /// The scan that the last enumerate has listed.
  common::Latest<Scan> published_;
  common::Latest<ContainerFiles> files_;
  common::Latest<OldClaims> adopted_;
  bool has_tried_uvm_ = false;
  bool has_installed_hook_ = false;
  common::HealthTimer timer_{host_, [this] { return *scanner_.scan() != *published_.get(); }};
};

}  // namespace
}  // namespace polydra::nvidia

POLYDRA_BACKEND(polydra::nvidia::Nvidia)
