#include "tt/readings.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <polydra/common/files.hpp>
#include <polydra/common/hwmon.hpp>
#include <polydra/common/sysfs.hpp>

#include "tt/probe.hpp"

namespace polydra::tt {
namespace {

/// Goes by the channel, since Wormhole and Blackhole label them differently.
bool is_main_sensor(const common::Sensor& sensor) {
  const std::set<std::string_view> channels{"temp1", "in0", "curr1", "power1", "fan1"};
  return channels.contains(sensor.channel);
}

/// The start of the file in which tt-metal counts its allocations, in versions 2 to 4.
struct AllocationCounts {
  std::uint32_t version = 0;
  std::array<char, 44> other_fields{};
  std::uint64_t dram_bytes = 0;
};
static_assert(sizeof(AllocationCounts) == 56);

/// The file is a tenant's, so it may be a link or a pipe, or hold anything.
std::optional<std::uint64_t> allocated_dram(const Chip& chip, const Host& host) {
  const auto path =
      host.machine_path(fmt::format("/dev/shm/tt_device_{}_memory", chip.unique_id()));
  const common::Descriptor file(
      ::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  AllocationCounts counts;
  const bool is_valid = file && ::pread(file.get(), &counts, sizeof counts, 0) == sizeof counts &&
                        counts.version >= 2 && counts.version <= 4 &&
                        counts.dram_bytes <= static_cast<std::uint64_t>(chip.memory());
  return is_valid ? std::optional(counts.dram_bytes) : std::nullopt;
}

/// The fabric agent lists only the links that are up.
void measure_links(const Wiring& wiring, const common::Meter& meter) {
  meter.gauge("ethernet_links", "", wiring.channels.size() + wiring.remote_channels.size());
  for (const auto channel : wiring.channels) {
    meter.gauge("ethernet_link_up", "", 1, fmt::format("eth{}", channel));
  }
  for (const auto channel : wiring.remote_channels) {
    meter.gauge("ethernet_link_up", "", 1, fmt::format("remote-eth{}", channel));
  }
}

}  // namespace

void measure(const Chip& chip, const Machine& machine, const Host& host, ReadingSink out) {
  // The readings of a chip that does not answer are all ones.
  const auto probe = probe_chip(host, chip.slot.address);
  const common::Meter meter(out, chip.slot.hardware_id);
  meter.gauge("alive", "", probe.fault.empty());
  if (!probe.fault.empty()) return;
  meter.sensors(common::pci_dir(host, chip.slot.address), is_main_sensor);
  for (const std::string clock : {"ai", "axi", "arc"}) {
    if (const auto megahertz = common::read_number(probe.directory / ("tt_" + clock + "clk"))) {
      meter.gauge("clock", "hertz", static_cast<double>(*megahertz) * 1e6, clock);
    }
  }
  meter.counter("heartbeats", common::read_number(probe.directory / "tt_heartbeat"));
  meter.counter("thermal_trips", common::read_number(probe.directory / "tt_therm_trip_count"));
  if (const auto used = allocated_dram(chip, host)) {
    meter.gauge("memory_used", "bytes", *used);
    meter.gauge("memory_total", "bytes", chip.memory());
  }
  if (!chip.wiring || !machine.links_are_current) return;
  measure_links(*chip.wiring, meter);
  if (chip.board.chips_per_function > 1) {
    meter.gauge("remote_chips", "", chip.wiring->remotes.size());
  }
}

}  // namespace polydra::tt
