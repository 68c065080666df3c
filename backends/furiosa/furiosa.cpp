// FuriosaAI RNGD and RNGD+: what the ABI's calls mean for them.
#include <fmt/core.h>

#include <polydra/backend.hpp>
#include <polydra/common/health.hpp>
#include <polydra/common/text.hpp>
#include <polydra/common/threads.hpp>
#include <stdexcept>

#include "furiosa/machine.hpp"
#include "furiosa/scanner.hpp"
#include "furiosa/telemetry.hpp"

namespace polydra::furiosa {
namespace {

std::vector<Cores> read_partitions(const Host& host) {
  std::set<int> sizes;
  for (const auto& item : list_items(host.setting("partitions").value_or(""))) {
    if (item == "none") continue;
    if (item != "1" && item != "2" && item != "4") {
      throw std::runtime_error(
          fmt::format("the setting partitions has {}; it must list sizes of 1, 2 or 4, or be none",
                      common::quote(item)));
    }
    sizes.insert(std::stoi(item));
  }
  return runs_of({sizes.begin(), sizes.end()});
}

/// Throws unless the card is still in its slot, with all of its nodes.
const Probe& probe_of(const Unit& unit, const std::map<std::string, Probe>& probes) {
  const auto& slot = unit.card->slot;
  const auto refusal = [&](std::string_view cause) {
    return std::runtime_error(fmt::format("{} ({}): {}", unit.name(), slot.address, cause));
  };
  const auto found = probes.find(slot.address);
  if (found == probes.end())
    throw refusal("the card has no driver or has left the bus; see the kernel's log");
  const auto& probe = found->second;
  if (!probe.uuid.empty() && !slot.unique_id.empty() && probe.uuid != slot.unique_id) {
    throw refusal("another card has taken its slot; create a new claim");
  }
  if (const auto node = probe.missing_node()) {
    throw refusal(fmt::format("its node {} is missing; see the kernel's log", *node));
  }
  return probe;
}

class Furiosa {
 public:
  static void describe(Description out) {
    out.identity({.driver_name = "npu.furiosa.ai",
                  .version = POLYDRA_VERSION,
                  .cdi_kind = "furiosa.ai/npu",
                  .resource_name = "furiosa.ai/rngd",
                  .concurrent = true,
                  .poll_ms = common::fallback_poll_ms,
                  .exclusive = true,
                  .reset_advice =
                      "FuriosaAI documents no reset, so disable and enable the card with "
                      "'furiosa-smi drain set PCI_ADDRESS' and 'furiosa-smi drain unset "
                      "PCI_ADDRESS', and reboot the host if it stays dead"});
    out.setting({"partitions", Type::list, "1,2,4",
                 "The sizes, in cores, of the partitions to offer beside whole cards; or none"});
    common::HealthTimer::describe(out);
    out.pci_id(pci_vendor, rngd);
    out.pci_id(pci_vendor, rngd_plus);
  }

  explicit Furiosa(Host host)
      : host_(host),
        partitions_(read_partitions(host)),
        scanner_(host),
        timer_(host, [this] { return scanner_.has_changed(); }),
        telemetry_(host) {}

  void enumerate(DeviceSink out) {
    out.await_pci_vendor(pci_vendor);
    machine_.set(scanner_.scan());
    const auto machine = machine_.get();
    publish_devices(*machine, partitions_, out);
    timer_.run_while(!machine->cards.empty());
  }

  // Partitions get their health from the host, through the counters that they share with their
  // card.
  void health(HealthSink out) const {
    const auto machine = machine_.get();
    for (const auto& card : machine->cards) {
      out.report(card.slot.hardware_id, card.health, card.reason);
    }
  }

  void edits(const Claim& claim, EditSink out) const {
    const auto machine = machine_.get();
    // Nodes may have been renumbered since the last scan.
    const auto probes = probe_cards(host_);
    for (std::size_t i = 0; i < claim.devices.size(); ++i) {
      const auto unit = machine->at(claim.devices[i].hardware_id);
      const auto& probe = probe_of(unit, probes);
      out.for_device(i);
      for (const auto& suffix : probe.node_suffixes) {
        if (is_node_of(unit.cores, suffix)) out.node({probe.node(suffix), {}, "rw"});
      }
    }
  }

  void telemetry(const std::vector<Usage>& usages, ReadingSink out) {
    telemetry_.measure(*machine_.get(), usages, out);
  }

  void labels(LabelSink out) const { publish_labels(*machine_.get(), out); }

  [[nodiscard]] std::int64_t affinity(const std::vector<std::string>& hardware_ids) const {
    return machine_.get()->affinity(hardware_ids);
  }

 private:
  const Host host_;
  const std::vector<Cores> partitions_;
  common::Latest<Machine> machine_;
  DeviceScanner scanner_;
  common::HealthTimer timer_;
  Telemetry telemetry_;
};

}  // namespace
}  // namespace polydra::furiosa

POLYDRA_BACKEND(polydra::furiosa::Furiosa)
