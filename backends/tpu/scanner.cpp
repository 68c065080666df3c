#include "tpu/scanner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <polydra/common/text.hpp>

#include "tpu/discovery.hpp"
#include "tpu/rules/slice.hpp"

namespace polydra::tpu {
namespace {

std::int64_t unix_seconds() {
  using std::chrono::system_clock;
  return system_clock::to_time_t(system_clock::now());
}

}  // namespace

DeviceScanner::DeviceScanner(Host host, const Settings& settings)
    : host_(host),
      settings_(settings),
      sources_(host, settings),
      bus_(host.machine_path("/"), google_vendor),
      state_file_(host, "host.json", "a restart forgets lost chips") {
  host_.watch(host_.machine_path("/dev"));
  host_.watch(host_.machine_path("/dev/vfio"));
  state_file_.load([this](const std::string& text) { state_ = parse_state(text); });
}

Scan DeviceScanner::scan() {
  const bool expect_chips = !state_.table.records.empty();
  const auto hardware =
      without_stale_nodes(discover(host_.machine_path("/"), bus_, expect_chips), state_.table);
  Scan scan{.problems = hardware.problems};
  const auto now = unix_seconds();
  HealthInputs inputs{.now = now, .fatal_error_seconds = settings_.fatal_error_seconds};
  if (std::ranges::all_of(hardware.chips, [](const Chip& chip) { return chip.nodes.empty(); })) {
    // There is nothing to describe, but there may be a loss to explain.
    scan.faults = diagnose(
        {.slots = slots_of(hardware, state_.table, 0), .unreadable = hardware.unreadable}, inputs);
    return scan;
  }
  watch_chips(hardware);

  // A disk can be moved to another machine.
  if (is_other_kind(state_.table, hardware)) {
    state_.answers.clear();
    state_.partition_ids.clear();
  }
  const auto findings = sources_.query(state_.answers);
  const auto merged = merge(findings.sources);
  auto table =
      updated(state_.table, hardware, common::number_after("", merged.chip_count.value), now);
  scan.machine = assemble(merged, hardware, table);
  state_.table = std::move(table);
  if (findings.partition_ids) state_.partition_ids = *findings.partition_ids;
  save_state(scan.problems);
  log_slice(merged, scan.machine.slice);

  scan.labels = labels_for(scan.machine.slice, merged, findings.labelled);
  scan.labels.merge(partition_labels(scan.machine.slice, state_.partition_ids));
  inputs.notice = findings.notice;
  scan.faults = diagnose(scan.machine, inputs);
  std::ranges::copy(findings.problems, std::back_inserter(scan.problems));
  std::ranges::copy(scan.machine.slice.problems, std::back_inserter(scan.problems));
  return scan;
}

void DeviceScanner::save_state(std::vector<std::string>& problems) {
  if (saved_state_ == state_) return;
  saved_state_.reset();
  if (state_file_.store(to_text(state_), problems)) saved_state_ = state_;
}

void DeviceScanner::watch_chips(const Hardware& hardware) const {
  const auto bus = host_.machine_path("/sys/bus/pci/devices");
  host_.watch(bus);
  for (const auto& chip : hardware.chips) {
    if (chip.on_bus) host_.watch_writes(bus / chip.pci_address);
  }
}

void DeviceScanner::log_slice(const MergedFacts& merged, const Slice& slice) {
  const auto origin = [](const SourcedValue& sourced, const char* otherwise) {
    return sourced.value.empty() ? otherwise : "from " + sourced.source;
  };
  const bool is_awaited = slice.topology_pending && !merged.unanswered.empty();
  auto lines = merged.notes;
  const auto topology =
      slice.is_dynamic
          ? fmt::format("left to each workload ({})", provision_only)
          : fmt::format("{} ({})", slice.shape ? slice.topology : "unknown",
                        origin(merged.topology,
                               is_awaited ? "a source has yet to answer" : "no source gives one"));
  lines.push_back(fmt::format("{} ({}) with {} chips on this host, topology {}",
                              slice.accelerator.name, origin(merged.accelerator, "from the PCI id"),
                              slice.chip_count, topology));
  if (lines == logged_) return;
  for (const auto& note : merged.notes) host_.warn(note);
  host_.info(lines.back());
  logged_ = std::move(lines);
}

}  // namespace polydra::tpu
