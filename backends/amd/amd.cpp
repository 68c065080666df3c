// AMD GPUs: what the ABI's calls mean for them. This backend uses nothing of Polydra's but the SDK.
#include <algorithm>
#include <polydra/backend.hpp>
#include <polydra/common/health.hpp>

#include "devices.hpp"
#include "scanner.hpp"
#include "takeover.hpp"
#include "telemetry.hpp"

namespace polydra::amd {
namespace {

bool has_mixed_names(const Host& host) {
  const auto naming = host.setting("resource_naming").value();
  if (naming == "single" || naming == "mixed") return naming == "mixed";
  throw std::runtime_error("the setting resource_naming is " + common::quote(naming) +
                           "; it must be single or mixed");
}

std::string joined(const std::set<std::string>& items) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + item;
  return text;
}

bool others_hold(const Gpu& gpu, const Claim& claim) {
  return std::ranges::any_of(claim.held, [&](const std::string& id) { return gpu.owns(id); });
}

/// Whether the device's nodes go into the edits. Throws if it cannot be handed out.
bool has_nodes_to_give(const Offer& offer, const ClaimedDevice& device) {
  const auto subject = device.name + " (" + offer.gpu.address + ") ";
  if (!offer.gpu.has_nodes) throw std::runtime_error(subject + "has no nodes: " + offer.gpu.reason);
  if (offer.exists) return true;
  if (device.unprepared || device.admin) return offer.is_whole();
  const auto& mode = offer.gpu.layout.compute_mode;
  throw std::runtime_error(subject + "does not exist, because " +
                           (mode != offer.mode
                                ? "the GPU is in the mode " + mode
                                : "the kernel has not made that partition; run polydra doctor"));
}

class Amd {
 public:
  static void describe(Description out) {
    out.identity({.driver_name = "gpu.amd.com",
                  .version = POLYDRA_VERSION,
                  .cdi_kind = "amd.com/gpu",
                  .resource_name = "amd.com/gpu",
                  .concurrent = true,
                  .poll_ms = common::fallback_poll_ms,
                  .reset_advice = "amdgpu resets a GPU that hangs by itself. To do it by hand, "
                                  "drain the node, since the reset may reach the whole xGMI hive, "
                                  "and run 'amd-smi reset --gpureset --gpu PCI_ADDRESS'"});
    out.setting({"partition_on_demand", Type::boolean, "false",
                 "Switch a free GPU's compute mode to the one that a claim's device has"});
    out.setting({"resource_naming", Type::string, "single",
                 "A device plugin's resources: single for amd.com/gpu, or mixed for one such as "
                 "amd.com/cpx_nps4 for each partition profile"});
    out.setting({"open_to_all_users", Type::boolean, "true",
                 "Give containers nodes with the mode 0666. A device plugin needs CDI for that"});
    out.setting({"error_seconds", Type::integer, "600",
                 "How long a GPU is unhealthy after an uncorrectable or fatal PCIe error"});
    out.setting({"health_interval_ms", Type::integer, "10000",
                 "How often the GPUs' health and modes are read"});
    out.config_kind("gpu.resource.amd.com/v1alpha1", "GpuConfig");
    for (const auto& product : instincts) out.pci_id(pci_vendor, product.pci_device);
    // AMD's NICs have resources in this domain too.
    out.yield_to("amd.com/gpu*");
    for (const std::string mode : compute_modes) out.yield_to("amd.com/" + mode + "_*");
  }

  explicit Amd(Host host) : host_(host) {
    host.watch(host.machine_path("/dev/kfd"));
    host.watch(host.machine_path("/dev/dri"));
  }

  void enumerate(DeviceSink out) {
    out.await_pci_vendor(pci_vendor);
    // A package upgrade installs this file while the old agent still runs.
    if (host_.abi_minor() == 0)
      return out.problem(
          "no GPU is offered, because this agent cannot yield to AMD's own driver; upgrade it");
    const auto machine = scanner_.scan();
    published_.set(*machine);
    timer_.run_while(!machine->gpus.empty() || !machine->warnings.empty());
    for (const auto& render : machine->render_nodes)
      out.needs(Access::device, render, "KFD shows a GPU only to those who may open it");
    for (const auto& gpu : machine->gpus) {
      if (!gpu.switches) continue;
      out.needs(Access::write, "/sys/bus/pci/devices/" + gpu.address + "/current_compute_partition",
                "for partition_on_demand");
    }
    publish_devices(*machine, mixed_names_, out);
    for (const auto& [summary, fix] : machine->warnings) out.problem(summary);
    for (const auto& problem : machine->problems) out.problem(problem);
  }

  // Partitions on demand get their GPU's health from the host, through its counters.
  void health(HealthSink out) const {
    const auto machine = published_.get();
    for (const auto& offer : machine->offers) {
      if (offer.partition.is_missing() && offer.gpu.health != Health::unhealthy) {
        out.report(offer.hardware_id, Health::unknown,
                   "KFD has no node for this partition; see the kernel's log");
      } else if (!offer.is_on_demand()) {
        out.report(offer.hardware_id, offer.gpu.health, offer.gpu.reason);
      }
      if (offer.is_on_demand()) continue;
      for (const auto& notice : offer.gpu.notices)
        out.notice(offer.hardware_id, notice.name, "", notice.reason);
    }
  }

  void edits(const Claim& claim, EditSink out) const {
    const auto machine = scanner_.latest();
    for (std::size_t i = 0; i < claim.devices.size(); ++i) {
      const auto& offer = machine->at(claim.devices[i].hardware_id);
      out.for_device(i);
      if (!has_nodes_to_give(offer, claim.devices[i])) continue;
      // The host's nodes belong to the group render or video, whose id a pod cannot know.
      for (const auto& node : offer.partition.nodes())
        out.node({.path = node, .permissions = "rw", .mode = open_to_all_ ? 0666U : 0U});
    }
  }

  // This goes by the GPU's mode as it is now, so it is safe to repeat after a crash.
  void prepare(const Claim& claim) {
    const auto machine = scanner_.latest();
    bool is_stale = false;
    for (const auto& device : claim.devices) {
      const auto& offer = machine->at(device.hardware_id);
      const bool has_mode = mode_of(offer.gpu) == offer.mode;
      is_stale = is_stale || !has_mode || !offer.exists;
      if (has_mode || !offer.gpu.switches) continue;
      if (others_hold(offer.gpu, claim)) {
        throw std::runtime_error("switching the GPU " + offer.gpu.address + " to " + offer.mode +
                                 " for " + device.name + " would disturb another claim on it");
      }
      switch_mode(offer.gpu, offer.mode);
    }
    if (is_stale) scanner_.scan();
  }

  // The last holder makes a GPU whole again. If it cannot, the next prepare sets the mode it needs.
  void unprepare(const Claim& claim) {
    const auto machine = scanner_.latest();
    for (const auto& device : claim.devices) {
      const auto* offer = machine->find(device.hardware_id);
      if (offer == nullptr || !offer->is_on_demand() || others_hold(offer->gpu, claim) ||
          mode_of(offer->gpu) != offer->mode)
        continue;
      try {
        switch_mode(offer->gpu, "spx");
        scanner_.scan();
      } catch (const std::runtime_error& error) {
        host_.warn(error.what());
      }
    }
  }

  void adopt(AdoptionSink out) const { adopt_claims(*scanner_.latest(), host_, out); }

  void telemetry(const std::vector<Usage>& /*usages*/, ReadingSink out) const {
    report_readings(*scanner_.latest(), host_, out);
  }

  void labels(LabelSink out) const { publish_labels(*published_.get(), out); }

  [[nodiscard]] std::int64_t affinity(const std::vector<std::string>& hardware_ids) const {
    return published_.get()->affinity(hardware_ids);
  }

  void diagnose_node(FindingSink out) const {
    const auto machine = published_.get();
    // A doctor that is run from a shell is outside the agent's cgroup, and is refused nothing.
    auto refused = scanner_.refused_before();
    refused.insert(machine->refused.begin(), machine->refused.end());
    if (!refused.empty()) {
      out.failure("the topology of the GPUs " + joined(refused) +
                      " cannot be read, though they have not failed: " + refusal_cause,
                  refusal_fix);
    } else if (!machine->gpus.empty()) {
      out.ok("KFD shows " + std::to_string(machine->gpus.size()) + " GPUs");
    }
    for (const auto& [summary, fix] : machine->warnings) out.warning(summary, fix);
    if (const auto profiles = profiles_of(*machine); profiles.size() > 1 && !mixed_names_) {
      out.warning("amd.com/gpu stands for devices of several sizes: " + joined(profiles),
                  "As a device plugin, set backends.amd.resource_naming = \"mixed\". With DRA, "
                  "select on partitionProfile.");
    }
  }

 private:
  [[nodiscard]] std::string mode_of(const Gpu& gpu) const {
    return read_compute_mode(common::pci_dir(host_, gpu.address)).value_or(gpu.layout.compute_mode);
  }

  void switch_mode(const Gpu& gpu, const std::string& mode) const {
    if (host_.read_only()) throw std::runtime_error("a read-only run switches no GPU's mode");
    write_compute_mode(common::pci_dir(host_, gpu.address), mode);
    host_.info("the GPU " + gpu.address + " is now in the mode " + mode);
  }

  const Host host_;
  const bool mixed_names_ = has_mixed_names(host_);
  const bool open_to_all_ = host_.bool_setting("open_to_all_users").value();
  Scanner scanner_{host_};
  /// The scan that the last enumerate has listed.
  common::Latest<Machine> published_;
  common::HealthTimer timer_{host_, [this] { return *scanner_.scan() != *published_.get(); }};
};

}  // namespace
}  // namespace polydra::amd

POLYDRA_BACKEND(polydra::amd::Amd)
