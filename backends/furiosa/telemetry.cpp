#include "furiosa/telemetry.hpp"

#include <algorithm>
#include <cmath>
#include <polydra/common/hwmon.hpp>
#include <polydra/common/text.hpp>
#include <utility>

namespace polydra::furiosa {
namespace {

constexpr std::int64_t reserved_memory = std::int64_t{512} << 20;

struct CoreLoad {
  std::optional<double> utilization;
  std::optional<double> memory_used;
};
using CardLoad = std::array<CoreLoad, cores_per_card>;

double memory_per_core(const Card& card) {
  return static_cast<double>((card.memory_gib() << 30) - reserved_memory) / cores_per_card;
}

std::optional<Cycles> parse_cycles(const std::string& metrics) {
  const auto all = hex_field(metrics, "CycleCount");
  const auto on_tasks = hex_field(metrics, "TaskCycleCount");
  return all && on_tasks ? std::optional(Cycles{*all, *on_tasks}) : std::nullopt;
}

std::optional<double> utilization(const std::optional<Cycles>& before, const Cycles& now) {
  // Counts start again when a core is reopened.
  if (!before || now.all <= before->all || now.on_tasks < before->on_tasks) return std::nullopt;
  return std::min(1.0, static_cast<double>(now.on_tasks - before->on_tasks) /
                           static_cast<double>(now.all - before->all));
}

/// Fused cores each report their whole group's memory, and its size shows how many they are.
std::optional<double> share_of_memory(const Card& card, const std::string& status) {
  const auto sum = [&](const std::string& suffix) -> std::optional<double> {
    const auto own = hex_field(status, "dram" + suffix);
    const auto shared = hex_field(status, "shared" + suffix);
    if (!own || !shared) return std::nullopt;
    return static_cast<double>(*own) + static_cast<double>(*shared);
  };
  const auto capacity = sum("_capacity");
  const auto usage = sum("_usage");
  if (!capacity || !usage) return std::nullopt;
  return *usage / std::max(1.0, std::round(*capacity / memory_per_core(card)));
}

CardLoad measure_cores(const Card& card, const Probe& probe, const common::Meter& meter,
                       std::array<std::optional<Cycles>, cores_per_card>& cycles) {
  const auto occupancy = per_core(probe.read("pe_occupancy"));
  const auto clocks = per_core(probe.read("npu_clocks"));
  CardLoad loads;
  for (int core = 0; core < cores_per_card; ++core) {
    const auto part = "pe" + std::to_string(core);
    auto& load = loads[core];
    const auto before = std::exchange(cycles[core], std::nullopt);
    if (occupancy[core] == 0) {
      load = {0.0, 0.0};
    } else {
      load.memory_used = share_of_memory(card, probe.read("alloc_status", part));
      cycles[core] = parse_cycles(probe.read("metrics", part));
    }
    if (const auto& now = cycles[core]) {
      load.utilization = utilization(before, *now);
      meter.counter("cycles", now->all, part);
      meter.counter("task_cycles", now->on_tasks, part);
    }
    if (clocks[core]) meter.gauge("clock", "hertz", *clocks[core], part);
    if (occupancy[core]) meter.gauge("core_in_use", "", *occupancy[core], part);
    if (load.utilization) meter.gauge("core_utilization", "ratio", *load.utilization, part);
  }
  return loads;
}

void report_load(const Unit& unit, const CardLoad& loads, ReadingSink out) {
  const auto total = [&](std::optional<double> CoreLoad::*member) -> std::optional<double> {
    double sum = 0;
    for (int i = 0; i < unit.cores.count; ++i) {
      const auto& value = loads[unit.cores.first + i].*member;
      if (!value) return std::nullopt;
      sum += *value;
    }
    return sum;
  };
  const common::Meter meter(out, unit.hardware_id());
  meter.gauge("memory_total", "bytes", memory_per_core(*unit.card) * unit.cores.count);
  if (const auto used = total(&CoreLoad::memory_used)) meter.gauge("memory_used", "bytes", *used);
  if (const auto busy = total(&CoreLoad::utilization)) {
    meter.gauge("utilization", "ratio", *busy / unit.cores.count);
  }
}

bool is_main_sensor(const common::Sensor& sensor) {
  return sensor.label == "peak" || sensor.label == "rms_total";
}

void report_limits(const Probe& probe, const common::Meter& meter) {
  if (const auto mask = parse_throttle_mask(probe.read("throttle_reason"))) {
    for (std::size_t bit = 0; bit < throttle_reasons.size(); ++bit) {
      meter.gauge("throttled", "", (*mask >> bit) & 1, throttle_reasons[bit]);
    }
  }
  const auto text = probe.read("npu_governor");
  const auto governor = common::trim(common::split(text, '\n').front());
  if (governor.empty()) return;
  for (const char* name : {"performance", "powersave"}) {
    meter.gauge("governor", "", governor.ends_with(name), name);
  }
}

}  // namespace

void Telemetry::measure(const Machine& machine, const std::vector<Usage>& usages, ReadingSink out) {
  const auto probes = probe_cards(host_);
  std::map<const Card*, CardLoad> loads;
  for (const auto& card : machine.cards) {
    const common::Meter meter(out, card.slot.hardware_id);
    const auto probe = probes.find(card.slot.address);
    const bool alive = probe != probes.end() && probe->second.is_alive();
    meter.gauge("alive", "", alive);
    if (!alive) continue;
    meter.sensors(common::pci_dir(host_, card.slot.address), is_main_sensor);
    report_limits(probe->second, meter);
    loads[&card] = measure_cores(card, probe->second, meter, cycles_[card.slot.hardware_id]);
    report_load({&card, {}}, loads[&card], out);
  }
  std::set<std::string> held;
  for (const auto& usage : usages) held.insert(usage.hardware_id);
  for (const auto& id : held) {
    const auto unit = machine.find(id);
    if (!unit || unit->cores.is_whole_card() || !loads.contains(unit->card)) continue;
    report_load(*unit, loads[unit->card], out);
  }
}

}  // namespace polydra::furiosa
