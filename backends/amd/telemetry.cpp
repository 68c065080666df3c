#include "telemetry.hpp"

#include <algorithm>
#include <polydra/common/hwmon.hpp>
#include <polydra/common/pci.hpp>

#include "kernel.hpp"

namespace polydra::amd {
namespace {

using Path = std::filesystem::path;

void report_sensors(const Path& directory, const common::Meter& meter) {
  const auto sensors = common::read_sensors(directory);
  // MI300 has no sensor at the edge, and some older GPUs have none at the junction.
  const bool has_junction = std::ranges::count(sensors, "junction", &common::Sensor::label) > 0;
  const auto limit = [&](const char* name, const common::Sensor& sensor, const char* item) {
    if (const auto value = sensor.read(item); value && *value > 0)
      meter.gauge(name, std::string(sensor.unit), *value);
  };
  for (const auto& sensor : sensors) {
    if (sensor.channel == "power1") {
      meter.gauge("power", "watts", sensor.value);
      limit("power_limit", sensor, "cap");
    }
    if (sensor.quantity != "temperature") continue;
    meter.gauge("temperature", "celsius", sensor.value,
                sensor.label == "mem" ? "memory" : sensor.label);
    if (sensor.label != (has_junction ? "junction" : "edge")) continue;
    meter.gauge("temperature", "celsius", sensor.value);
    limit("temperature_limit", sensor, "crit");
  }
  if (const auto busy = common::read_number(directory / "gpu_busy_percent"))
    meter.gauge("utilization", "ratio", static_cast<double>(*busy) / 100);
  if (const auto busy = common::read_number(directory / "mem_busy_percent"))
    meter.gauge("engine_utilization", "ratio", static_cast<double>(*busy) / 100, "memory");
}

void report_errors(const Path& directory, const common::Meter& meter) {
  ErrorCounts totals;
  for (const auto& block : read_error_counts(directory)) {
    for (const auto& [kind, count] : block.second) totals[kind] += count;
  }
  for (const auto& [kind, part] :
       {std::pair{"ce", "correctable"}, {"ue", "uncorrectable"}, {"de", "deferred"}}) {
    if (totals.contains(kind)) meter.counter("ecc_errors", totals.at(kind), part);
  }
  if (const auto pages = read_bad_pages(directory)) {
    meter.gauge("bad_pages", "", pages->retired, "retired");
    meter.gauge("bad_pages", "", pages->pending, "pending");
    meter.gauge("bad_pages", "", pages->failed, "failed");
  }
}

}  // namespace

void report_readings(const Machine& machine, const Host& host, ReadingSink out) {
  for (const auto& offer : machine.offers) {
    if (!offer.exists && !offer.is_whole()) continue;
    const common::Meter meter(out, offer.hardware_id);
    const auto directory = common::pci_dir(host, offer.gpu.address);
    meter.gauge("alive", "", offer.gpu.answers ? 1 : 0);
    if (!offer.gpu.answers) continue;
    // Not every driver's KFD tells what is in use, and the GPU's own file covers all partitions.
    auto used =
        offer.is_whole() ? common::read_number(directory / "mem_info_vram_used") : std::nullopt;
    if (!used && offer.exists) used = read_used_memory(host, offer.partition);
    if (used) meter.gauge("memory_used", "bytes", *used);
    if (offer.partition.memory > 0) meter.gauge("memory_total", "bytes", offer.partition.memory);
    if (offer.index > 0 || offer.is_on_demand()) continue;
    report_sensors(directory, meter);
    report_errors(directory, meter);
  }
}

}  // namespace polydra::amd
