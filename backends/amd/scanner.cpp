#include "scanner.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <thread>
#include <tuple>

namespace polydra::amd {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Partition, index, kfd_node, card, render, simds,
                                                compute_units, xccs, memory)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Layout, product, vbios, compute_mode, memory_mode,
                                                available_modes, can_split_memory, gfx_target, hive,
                                                kfd_unique_id, partitions)

namespace {

std::chrono::seconds error_window(const Host& host) {
  const auto seconds = host.int_setting("error_seconds").value();
  if (seconds >= 0) return std::chrono::seconds(seconds);
  throw std::runtime_error("the setting error_seconds is negative; it must be 0 or more");
}

/// Says why the kernel does not show the GPU's layout. Only a lost driver is a failure of the GPU.
std::pair<Health, std::string> obstacle_of(const Probe& probe) {
  if (!probe.is_bound()) {
    return {Health::unhealthy, probe.driver.empty() ? "no driver is bound to it; load amdgpu"
                                                    : "it is bound to " + probe.driver};
  }
  if (probe.is_refused) {
    return {Health::unknown, std::string("the agent may not read its topology: ") + refusal_cause +
                                 ". " + refusal_fix};
  }
  if (probe.is_resetting) return {Health::degraded, "the driver is resetting it"};
  return {Health::unknown, "KFD has no node for it; see the kernel's log"};
}

void explain_absence(const Probe& probe, Machine& machine) {
  // AMD's bridges and sound cards have no amdgpu either, and a GPU may be meant for a VM.
  if (!probe.is_bound() && (instinct_of(probe.pci_device) == nullptr || !probe.driver.empty()))
    return;
  machine.warnings.emplace_back(
      "the GPU " + probe.address + " is not offered: " + obstacle_of(probe).second,
      "If these GPUs are not for containers, set backends.amd.enabled = false.");
}

/// Says why claims cannot choose the compute mode of a GPU that has several, or returns null.
const char* why_mode_is_fixed(const Layout& layout) {
  if (layout.available_modes.empty() || layout.product.ends_with("VF"))
    return "the kernel cannot switch it, as in a virtual function";
  const bool can_be_whole = layout.memory_mode == "nps1" && layout.available_modes.contains("spx");
  return can_be_whole ? nullptr : "its memory mode is not NPS1";
}

/// A switch of one GPU's mode rebuilds the KFD nodes of all, so a partition that is not there now
/// has not failed. It is kept for as long as the GPU has the same modes and device nodes.
Layout with_missing(Layout now, const Layout& before) {
  if (now.compute_mode != before.compute_mode || now.memory_mode != before.memory_mode) return now;
  auto all = now;
  for (auto old : before.partitions) {
    const auto found = std::ranges::find(all.partitions, old.index, &Partition::index);
    if (found == all.partitions.end()) {
      old.kfd_node = -1;
      all.partitions.push_back(old);
    } else if (found->name() != old.name()) {
      return now;
    }
  }
  std::ranges::sort(all.partitions, {}, &Partition::index);
  return all;
}

}  // namespace

Scanner::Scanner(Host host)
    : host_(host),
      // An older agent would offer partitions that do not exist as if they did.
      on_demand_(host.bool_setting("partition_on_demand").value()),
      slots_(host),
      errors_(host, error_window(host)),
      file_(host, "gpus.json", "a GPU that cannot be read at the next start is not listed") {
  file_.load([this](const std::string& text) {
    try {
      const auto stored = nlohmann::json::parse(text);
      refused_before_ = stored.at("refused").get<std::set<std::string>>();
      layouts_ = stored.at("layouts").get<std::map<std::string, Layout>>();
    } catch (const nlohmann::json::exception& error) {
      throw std::runtime_error(error.what());
    }
    std::erase_if(layouts_, [](const auto& one) { return one.second.partitions.empty(); });
  });
}

// A probe that straddles a switch pairs one mode with the sizes of another. So a change counts once
// it is seen twice.
void Scanner::probe_until_settled() {
  for (int attempt = 0; attempt < 20; ++attempt) {
    auto probes = probe_functions(host_);
    if (probes == probes_) return;
    probes_ = std::move(probes);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

std::shared_ptr<const Machine> Scanner::scan() {
  const std::lock_guard lock(mutex_);
  probe_until_settled();
  Machine machine;
  const auto module = host_.machine_path("/sys/module/amdgpu");
  machine.driver_version = common::read_attribute(module / "version").value_or("");
  machine.driver_source_version = common::read_attribute(module / "srcversion").value_or("");
  std::vector<common::ProbeResult> seen;
  for (const auto& probe : probes_) {
    if (probe.is_refused) machine.refused.insert(probe.address);
    if (probe.render)
      machine.render_nodes.push_back("/dev/dri/renderD" + std::to_string(*probe.render));
    seen.push_back({.address = probe.address,
                    .device = probe.pci_device,
                    .number = probe.shows_layout() ? probe.render : std::nullopt,
                    .unique_id = probe.unique_id});
  }
  slots_.update(seen);

  // A GPU that has left the bus keeps its numbers, so that those of the others do not shift.
  std::size_t number = 0;
  for (const auto& slot : slots_.records()) {
    const auto probe = std::ranges::find(probes_, slot.address, &Probe::address);
    if (probe != probes_.end() && probe->pci_device == slot.device)
      add_gpu(machine, *probe, slot.hardware_id, number);
    const auto layout = layouts_.find(slot.hardware_id);
    if (layout != layouts_.end()) number += layout->second.own_parts();
  }
  for (const auto& probe : probes_) {
    if (std::ranges::count(machine.gpus, probe.address, &Gpu::address) == 0)
      explain_absence(probe, machine);
  }
  save(machine);
  latest_.set(std::move(machine));
  return latest_.get();
}

void Scanner::add_gpu(Machine& machine, const Probe& probe, const std::string& id,
                      std::size_t number) {
  if (probe.shows_layout()) layouts_[id] = with_missing(probe.layout, layouts_[id]);
  if (!layouts_.contains(id)) {
    // To leave out a GPU that was served would say that it has failed, and could evict its pods.
    if (!probe.is_bound()) return;
    throw std::runtime_error(
        "cannot list the GPU " + probe.address + ": " + obstacle_of(probe).second +
        ". To serve the others without it, which counts it as failed, delete " +
        (host_.state_dir() / "slots.tsv").string() + " and restart the agent");
  }
  const auto& layout = layouts_.at(id);
  const auto& mode = probe.layout.compute_mode;
  Gpu gpu{.id = id,
          .address = probe.address,
          .pci_device = probe.pci_device,
          .numa_node = probe.numa_node,
          .layout = layout,
          .first_number = number,
          .answers = probe.is_bound() && !probe.is_resetting,
          .has_nodes = probe.render == layout.partitions.front().render &&
                       (probe.is_resetting || mode == layout.compute_mode)};
  const auto subject = "the GPU " + gpu.address;
  if (on_demand_ && !layout.compute_mode.empty() && layout.available_modes.size() != 1) {
    const char* obstacle = why_mode_is_fixed(layout);
    gpu.switches = obstacle == nullptr;
    if (!gpu.switches) {
      machine.warnings.emplace_back(subject + " is not partitioned on demand: " + obstacle,
                                    "It is offered in the mode that it has.");
    }
  }
  if (layout.lacks_partitions()) {
    machine.warnings.emplace_back(
        subject + " has only " + std::to_string(layout.partitions.size()) + " of its " +
            std::to_string(layout.own_parts()) + " partitions",
        "Older kernels have room for 64 DRM devices, of which a display adapter may take one. "
        "Upgrade the kernel, or do not load that adapter's driver.");
  }
  judge(gpu, probe);
  for (auto& offer : offers_of(gpu)) machine.offers.push_back(std::move(offer));
  machine.gpus.push_back(std::move(gpu));
}

std::string Scanner::recent_error(Gpu& gpu, const Probe& probe) {
  std::string error;
  bool has_had_any = false;
  if (errors_.is_recent(gpu.id + " bus", probe.fatal_bus_errors)) error = "a fatal PCIe error";
  for (const auto& [block, counts] : read_error_counts(common::pci_dir(host_, gpu.address))) {
    const auto count = counts.contains("ue") ? std::optional(counts.at("ue")) : std::nullopt;
    if (errors_.is_recent(gpu.id + " ras " + block, count))
      error = "an uncorrectable error in its block " + block;
    has_had_any = has_had_any || count.value_or(0) > 0;
  }
  if (has_had_any) {
    gpu.notices.push_back(
        {"uncorrectable-errors", "the GPU has had uncorrectable errors since amdgpu was loaded"});
  }
  return error;
}

void Scanner::judge(Gpu& gpu, const Probe& probe) {
  const auto worsen = [&](Health health, const std::string& reason) {
    if (gpu.health == Health::unhealthy) return;
    gpu.health = health;
    gpu.reason = "the GPU " + gpu.address + ": " + reason;
  };
  const auto pages = read_bad_pages(common::pci_dir(host_, gpu.address)).value_or(BadPages());
  if (pages.pending > 0)
    gpu.notices.push_back({"pages-pending", "bad pages of the GPU's memory wait to be retired"});
  if (pages.failed > 0)
    worsen(Health::degraded, "a bad page of its memory could not be retired; reboot the host");
  for (const auto& partition : gpu.layout.partitions) {
    for (const auto& node : partition.nodes()) {
      if (!partition.is_missing() && !common::is_node(host_.machine_path(node)))
        worsen(Health::degraded, node + " is missing; check that host_root shows the host's /dev");
    }
  }
  if (!probe.shows_layout()) std::apply(worsen, obstacle_of(probe));
  if (const auto error = recent_error(gpu, probe); !error.empty())
    worsen(Health::unhealthy,
           "it has had " + error + " within error_seconds; see the kernel's log");
}

void Scanner::save(Machine& machine) {
  std::erase_if(layouts_, [&](const auto& one) {
    return std::ranges::count(slots_.records(), one.first, &common::SlotRecord::hardware_id) == 0;
  });
  const nlohmann::json stored{{"layouts", layouts_}, {"refused", machine.refused}};
  const bool is_empty = layouts_.empty() && machine.refused.empty();
  file_.store(is_empty ? "" : stored.dump(1, ' ', true, nlohmann::json::error_handler_t::replace),
              machine.problems);
  slots_.save(machine.problems);
  errors_.save(machine.problems);
}

}  // namespace polydra::amd
