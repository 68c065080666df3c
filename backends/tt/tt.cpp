// Tenstorrent Wormhole and Blackhole: what the ABI's calls mean for them.
#include <fmt/core.h>

#include <polydra/backend.hpp>
#include <polydra/common/health.hpp>
#include <polydra/common/text.hpp>
#include <polydra/common/threads.hpp>
#include <stdexcept>

#include "tt/hugepages.hpp"
#include "tt/machine.hpp"
#include "tt/mesh_descriptor.hpp"
#include "tt/probe.hpp"
#include "tt/readings.hpp"
#include "tt/reset.hpp"
#include "tt/scanner.hpp"
#include "tt/takeover.hpp"

namespace polydra::tt {
namespace {

std::string claim_variable(const std::string& device_name) {
  std::string name;
  for (const char c : common::slug(device_name)) {
    name += c == '-' ? '_' : c >= 'a' ? static_cast<char>(c - 'a' + 'A') : c;
  }
  return fmt::format("TENSTORRENT_DEVICE_{}_RESOURCE_CLAIM", name);
}

/// Looks the node up again, because a reset may have renumbered it since the last scan.
std::string current_node(const Host& host, const Chip& chip) {
  const auto probe = probe_chip(host, chip.slot.address);
  const bool replaced = chip.is_replaced_by(probe.asic_id);
  if (probe.has_node && !replaced) return node_path(*probe.number);
  throw std::runtime_error(
      fmt::format("chip {} ({}): {}", chip.name(), chip.slot.address,
                  replaced ? "another chip has taken its slot; create a new claim" : probe.fault));
}

class Tenstorrent {
 public:
  static void describe(Description out) {
    out.identity({.driver_name = "tenstorrent.com",
                  .version = POLYDRA_VERSION,
                  .cdi_kind = "tenstorrent.com/chip",
                  .resource_name = "tenstorrent.com/chip",
                  .concurrent = true,
                  .poll_ms = common::fallback_poll_ms,
                  .exclusive = true});
    describe_settings(out);
    out.pci_id(pci_vendor, wormhole);
    out.pci_id(pci_vendor, blackhole);
  }

  explicit Tenstorrent(Host host)
      : host_(host),
        settings_(read_settings(host)),
        scanner_(host, settings_),
        timer_(host, [this] { return scanner_.has_changed(); }) {}

  void enumerate(DeviceSink out) {
    out.await_pci_vendor(pci_vendor);
    machine_.set(scanner_.scan());
    const auto machine = machine_.get();
    publish_devices(*machine, out);
    timer_.run_while(!machine->functions.empty());
  }

  // Other devices get their health from the host, through the counters they share with chips.
  void health(HealthSink out) const {
    const auto machine = machine_.get();
    for (const auto& chip : machine->chips) {
      if (chip.listed) out.report(chip.slot.hardware_id, chip.health, chip.reason);
    }
  }

  void edits(const Claim& claim, EditSink out) const {
    const auto machine = machine_.get();
    for (std::size_t i = 0; i < claim.devices.size(); ++i) {
      const auto& device = claim.devices[i];
      out.for_device(i);
      for (const auto* chip : machine->chips_of(device.hardware_id)) {
        out.node({.path = current_node(host_, *chip), .permissions = "rw"});
      }
      if (claim.mode != Mode::dra) continue;
      out.env(claim_variable(device.name), claim.holder);
      out.env("DRA_ADMIN_ACCESS", device.admin ? "true" : "false");
    }
    for (const auto& [name, devices] : claim.requests()) {
      out.for_request(name);
      mount_hugepages(host_, out);
      // A pod of the vendor's driver has brought its own, and could not have declined ours.
      if (!adopted_.get()->contains(claim.holder))
        add_mesh_descriptor(claim, devices, *machine, out);
    }
  }

  void prepare(const Claim& claim) const {
    if (host_.read_only()) return;
    const auto machine = machine_.get();
    reset_for(claim, *machine, settings_, host_);
    // Not every user of a chip has a claim, and a reset may have given the chip another's number.
    remove_dma_buffers(claim, *machine, host_);
  }

  void unprepare(const Claim& claim) const {
    if (host_.read_only()) return;
    const auto machine = machine_.get();
    finish_interrupted_resets(claim, *machine, host_);
    remove_dma_buffers(claim, *machine, host_);
  }

  void reset_devices(const Claim& devices) const {
    if (host_.read_only()) throw std::runtime_error("a read-only run resets nothing");
    reset_for_operator(devices, *machine_.get(), settings_, host_);
  }

  void adopt(AdoptionSink out) {
    adopted_.set(read_old_claims(host_));
    adopt_claims(*adopted_.get(), *machine_.get(), out);
  }

  void telemetry(const std::vector<Usage>& /*usages*/, ReadingSink out) const {
    const auto machine = machine_.get();
    for (const auto& chip : machine->chips) {
      if (chip.listed) measure(chip, *machine, host_, out);
    }
  }

  void labels(LabelSink out) const { publish_labels(*machine_.get(), out); }

  [[nodiscard]] std::int64_t affinity(const std::vector<std::string>& hardware_ids) const {
    return machine_.get()->affinity(hardware_ids);
  }

 private:
  const Host host_;
  const Settings settings_;
  common::Latest<Machine> machine_;
  DeviceScanner scanner_;
  common::Latest<OldClaims> adopted_;
  common::HealthTimer timer_;
};

}  // namespace
}  // namespace polydra::tt

POLYDRA_BACKEND(polydra::tt::Tenstorrent)
