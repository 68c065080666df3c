#include "tpu/scanner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <system_error>

#include "common/files.hpp"
#include "common/text.hpp"
#include "tpu/discovery.hpp"
#include "tpu/rules/labels.hpp"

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
      memory_file_(host.state_dir() / "host.json") {
  host_.watch(host_.machine_path("/dev"));
  host_.watch(host_.machine_path("/dev/vfio"));
  load_memory();
}

Scan DeviceScanner::scan() {
  const bool expect_chips = !memory_.roster.seats.empty();
  const auto hardware =
      without_stale_nodes(discover(host_.machine_path("/"), expect_chips), memory_.roster);
  Scan scan{.problems = hardware.problems};
  const auto now = unix_seconds();
  Circumstances circumstances{.now = now, .fatal_error_seconds = settings_.fatal_error_seconds};
  if (std::ranges::all_of(hardware.chips, [](const Chip& chip) { return chip.nodes.empty(); })) {
    // There is nothing to describe, but there may be a loss to explain.
    scan.ailments = diagnose(
        {.places = places_of(hardware, memory_.roster, 0), .unreadable = hardware.unreadable},
        circumstances);
    return scan;
  }
  watch_chips(hardware);

  // A disk can be moved to another machine.
  if (is_other_kind(memory_.roster, hardware)) memory_.answers.clear();
  const auto findings = sources_.consult(memory_.answers);
  const auto consensus = merge(findings.sources);
  auto roster =
      updated(memory_.roster, hardware, common::number_after("", consensus.chip_count.value), now);
  scan.machine = assemble(consensus, hardware, roster);
  memory_.roster = std::move(roster);
  save_memory(scan.problems);
  announce(consensus, scan.machine.slice);

  scan.labels = labels_for(scan.machine.slice, consensus, findings.labelled);
  circumstances.notice = findings.notice;
  scan.ailments = diagnose(scan.machine, circumstances);
  std::ranges::copy(findings.problems, std::back_inserter(scan.problems));
  std::ranges::copy(scan.machine.slice.problems, std::back_inserter(scan.problems));
  return scan;
}

void DeviceScanner::load_memory() {
  try {
    if (const auto text = common::read_file(memory_file_.path())) memory_ = parse_memory(*text);
  } catch (const std::runtime_error& error) {
    host_.warn(fmt::format("ignoring {}: {}; it will be rebuilt from the chips that are present",
                           memory_file_.path().string(), error.what()));
  }
  memory_file_.assume(to_text(memory_));
}

void DeviceScanner::save_memory(std::vector<std::string>& problems) {
  if (host_.read_only()) return;
  if (const auto cause = memory_file_.store(to_text(memory_)))
    problems.push_back(
        fmt::format("{}; until state_dir is writable, a restart forgets lost chips", *cause));
}

void DeviceScanner::watch_chips(const Hardware& hardware) const {
  const auto bus = host_.machine_path("/sys/bus/pci/devices");
  host_.watch(bus);
  for (const auto& chip : hardware.chips) {
    if (chip.on_bus) host_.watch_writes(bus / chip.pci_address);
  }
}

void DeviceScanner::announce(const Consensus& consensus, const Slice& slice) {
  const auto origin = [](const Statement& statement, const char* otherwise) {
    return statement.value.empty() ? otherwise : "from " + statement.source;
  };
  const bool is_awaited = slice.topology_pending && !consensus.unanswered.empty();
  auto lines = consensus.notes;
  lines.push_back(fmt::format("{} ({}) with {} chips on this host, topology {} ({})",
                              slice.accelerator.name,
                              origin(consensus.accelerator, "from the PCI id"), slice.chip_count,
                              slice.shape ? slice.topology : "unknown",
                              origin(consensus.topology, is_awaited ? "a source has yet to answer"
                                                                    : "no source gives one")));
  if (lines == announced_) return;
  for (const auto& note : consensus.notes) host_.warn(note);
  host_.info(lines.back());
  announced_ = std::move(lines);
}

}  // namespace polydra::tpu
