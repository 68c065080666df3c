// Google Cloud TPUs: what the ABI's calls mean for them.
#include <fmt/core.h>

#include <polydra/backend.hpp>
#include <polydra/common/threads.hpp>
#include <set>
#include <stdexcept>

#include "tpu/discovery.hpp"
#include "tpu/log_dirs.hpp"
#include "tpu/rules/edits.hpp"
#include "tpu/rules/health.hpp"
#include "tpu/rules/machine.hpp"
#include "tpu/scanner.hpp"
#include "tpu/settings.hpp"
#include "tpu/takeover.hpp"
#include "tpu/telemetry.hpp"
#include "tpu/tuning.hpp"
#include "tpu/vbar_monitor.hpp"

namespace polydra::tpu {
namespace {

void publish(const Machine& machine, int index, Device device, const std::string& node_name,
             const std::string& vbar_url, DeviceSink out) {
  const auto& slice = machine.slice;
  device.model = slice.accelerator.name;
  out.device(device);
  out.int_attribute("index", index);
  out.int_attribute("chipCount", slice.chip_count);
  out.string_attribute("uuid", chip_uuid(node_name, device.hardware_id));
  out.string_attribute("brand", "Google");
  out.string_attribute("tpuGen", slice.accelerator.generation);
  out.string_attribute("accelerator", slice.accelerator.name);
  out.string_attribute("model", device.model);
  if (slice.shape) {
    out.string_attribute("topology", slice.topology);
    out.int_attribute("hostCount", slice.shape->chips() / slice.chip_count);
  }
  if (slice.is_dynamic) out.string_attribute("topologyMode", provision_only);
  if (slice.worker) out.int_attribute("workerId", slice.worker->id);
  // The agent renews CDI specs when a device changes, so this also keeps the URL in them current.
  if (!vbar_url.empty()) out.string_attribute("vbarUrl", vbar_url);
  for (const auto& [name, length] : {std::pair("pair", 2), std::pair("quad", 4)}) {
    const auto run = run_of(machine, index, length);
    if (!run) continue;
    out.int_attribute(name, *run);
    if (is_divisible(slice)) out.group(fmt::format("{}-{}", name, *run));
  }
  out.bool_attribute("divisible", is_divisible(slice));
  if (!is_divisible(slice)) out.all_or_nothing_group("host");
  const std::int64_t memory_gib = slice.accelerator.traits().memory_gib;
  if (memory_gib > 0) out.capacity("memory", memory_gib << 30);
}

void publish(const Machine& machine, const std::string& node_name, const std::string& vbar_url,
             DeviceSink out) {
  for (const auto& slot : machine.slots) {
    if (!slot.has_nodes()) continue;
    const auto& chip = *slot.chip;
    publish(machine, slot.index,
            {.hardware_id = chip.id, .name = chip.node_name(), .pci_address = chip.pci_address},
            node_name, vbar_url, out);
  }
  // Missing chips come last, so that a working chip wins a contested name.
  for (const auto& missing : find_missing_chips(machine)) {
    // A placeholder must go when its chip comes, and the agent keeps a vanished device unless it is
    // secondary.
    const bool secondary = missing.is_placeholder();
    publish(machine, missing.index,
            {.hardware_id = missing.id,
             .name = missing.name,
             .pci_address = secondary ? "" : missing.id,
             .secondary = secondary},
            node_name, vbar_url, out);
  }
}

void publish(const Edits& edits, EditSink out) {
  for (std::size_t i = 0; i < edits.devices.size(); ++i) {
    out.for_device(i);
    for (const auto& node : edits.devices[i].nodes) out.node({.path = node, .permissions = "rwm"});
    for (const auto& [name, value] : edits.devices[i].variables) out.env(name, value);
  }
  for (const auto& [request, shared] : edits.requests) {
    out.for_request(request);
    for (const auto& [name, value] : shared.variables) out.env(name, value);
    for (const auto& pattern : shared.omitted) out.omit_env(pattern);
    if (shared.logs) out.mount(*shared.logs);
    if (shared.vbar) out.mount(*shared.vbar);
  }
}

class Tpu {
 public:
  static void describe(Description out) {
    out.identity({.driver_name = "tpu.google.com",
                  .version = POLYDRA_VERSION,
                  .cdi_kind = "google.com/tpu",
                  .resource_name = "google.com/tpu",
                  .concurrent = true,
                  .exclusive = true,
                  .reset_advice =
                      "Google documents no reset of one chip, so delete and recreate the TPU VM, "
                      "or in All Capacity mode run 'gcloud compute instances "
                      "report-host-as-faulty'"});
    describe_settings(out);
    out.parameter({omit_env_parameter,
                   Type::list,
                   {},
                   "Variables to leave to the pod; a name may end in * to match any ending"});
    out.parameter(
        {visible_chips_parameter, Type::boolean, "false",
         "Tell libtpu which chips to use, for privileged containers, which see them all"});
    out.parameter(
        {slice_topology_parameter,
         Type::string,
         {},
         "The shape of the pod's sub-slice or dynamic slice, such as 2x4; from-pod leaves "
         "the variables that depend on it to the pod"});
    std::set<std::uint16_t> pci_devices;
    for (const auto& family : families()) pci_devices.insert(family.pci_device);
    for (const auto device : pci_devices) out.pci_id(google_vendor, device);
  }

  explicit Tpu(Host host)
      : host_(host),
        settings_(read_settings(host)),
        scanner_(host, settings_),
        tuning_(host, settings_),
        vbar_(host, settings_),
        log_dirs_(settings_.log_dir),
        takeover_(host, log_dirs_),
        telemetry_(host, settings_) {}

  void enumerate(DeviceSink out) {
    out.await_pci_vendor(google_vendor);
    auto scan = scanner_.scan();
    const auto& machine = scan.machine;
    auto vbar_url = vbar_.check(machine, scan.problems);
    publish(machine, host_.node_name(), vbar_url, out);
    for (const auto& problem : scan.problems) out.problem(problem);
    tuning_.apply(machine);
    faults_ = std::move(scan.faults);
    labels_.set(std::move(scan.labels));
    vbar_url_.set(std::move(vbar_url));
    machine_.set(std::move(scan.machine));
  }

  void health(HealthSink out) const {
    for (const auto& fault : faults_) {
      out.report(fault.chip_id, fault.health, fault.reason);
    }
  }

  void edits(const Claim& claim, EditSink out) const {
    const auto machine = machine_.get();
    if (machine->slots.empty()) {
      throw std::runtime_error("this node has no usable TPU chips; the agent's log says why");
    }
    const auto hardware = current_hardware(claim, *machine);
    // Google's device plugin has libtpu serve metrics, and its DRA driver does not.
    const bool serves = settings_.runtime_metrics.value_or(claim.mode == Mode::device_plugin);
    publish(
        plan_edits(claim, *machine, hardware,
                   {.log_dir = log_dirs_.path_of(claim.holder),
                    .vbar_url = *vbar_url_.get(),
                    .adopted = takeover_.is_adopted(claim.holder),
                    .metrics_port = serves ? std::optional(settings_.metrics_port) : std::nullopt}),
        out);
  }

  void prepare(const Claim& claim) const {
    if (!host_.read_only()) log_dirs_.create(claim.holder);
  }

  void unprepare(const Claim& claim) {
    if (host_.read_only()) return;
    takeover_.release(claim.holder);
    try {
      log_dirs_.remove(claim.holder);
    } catch (const std::runtime_error& error) {
      // Failing would let a tenant keep the chips from everyone by what it leaves in the directory.
      host_.warn(fmt::format("the logs of claim {} are left for you to remove: {}", claim.holder,
                             error.what()));
    }
  }

  void adopt(AdoptionSink out) { takeover_.adopt(out); }

  void telemetry(const std::vector<Usage>& usages, ReadingSink out) {
    telemetry_.measure(*machine_.get(), usages, out);
  }

  void labels(LabelSink out) const {
    const auto latest = labels_.get();
    for (const auto& [key, value] : *latest) out.label(key, value);
  }

  [[nodiscard]] std::int64_t affinity(const std::vector<std::string>& hardware_ids) const {
    return affinity_of(*machine_.get(), hardware_ids);
  }

 private:
  // Nodes may have been renumbered since the last scan.
  [[nodiscard]] Hardware current_hardware(const Claim& claim, const Machine& machine) const {
    std::vector<const Chip*> chips;
    for (const auto& device : claim.devices) {
      const auto* slot = machine.find(device.hardware_id);
      chips.push_back(slot != nullptr && slot->chip ? &*slot->chip : nullptr);
    }
    auto unchanged = confirm(root_, chips);
    if (unchanged) return std::move(*unchanged);
    common::PciBus bus(root_, google_vendor);
    return discover(root_, bus, true);
  }

  Host host_;
  const std::filesystem::path root_ = host_.machine_path("/");
  const Settings settings_;
  // Only enumerate and health use these four, and never at once.
  DeviceScanner scanner_;
  Tuning tuning_;
  VbarMonitor vbar_;
  std::vector<HealthFault> faults_;

  LogDirs log_dirs_;
  Takeover takeover_;
  Telemetry telemetry_;
  /// This keeps its value after a failed scan, so that a bad label harms no running claim.
  common::Latest<Machine> machine_;
  common::Latest<KeyValues> labels_;
  common::Latest<std::string> vbar_url_;
};

}  // namespace
}  // namespace polydra::tpu

POLYDRA_BACKEND(polydra::tpu::Tpu)
