// A Polydra backend for an imaginary vendor's PCI chips, which can be split into halves or
// quarters. The script `simulate` makes a directory that stands for a machine with two of them.
//
// Their kernel driver has these files in each chip's PCI directory:
//
//   index    the N of /dev/widgetN, which may change at a reboot
//   serial   cannot be read while the chip hangs or resets
//   state    "ok", or what is wrong
//   mode     the number of parts: 1, 2 or 4. Writing it removes all parts, and clears their memory
//   clear    writing a part's number clears that part's memory
//   reset    writing 1 resets the whole chip
//
// A part's node, such as /dev/widget0-half-1, is always there, but opens only in its own mode.
#include <algorithm>
#include <array>
#include <polydra/backend.hpp>
#include <polydra/common/files.hpp>
#include <polydra/common/hwmon.hpp>
#include <polydra/common/pci.hpp>
#include <polydra/common/slot_table.hpp>
#include <polydra/common/sysfs.hpp>
#include <polydra/common/text.hpp>
#include <stdexcept>

namespace {

namespace common = polydra::common;

constexpr std::uint16_t pci_vendor = 0xfeed;
constexpr std::uint16_t pci_device = 0x0001;
constexpr std::int64_t chip_memory = std::int64_t{32} << 30;
constexpr std::int64_t memory_step = std::int64_t{1} << 20;
constexpr int most_parts = 4;

/// One way to use a chip: the part `number` of the mode that has `count` parts.
struct Part {
  const char* name;
  int count;
  int number;

  [[nodiscard]] bool is_whole() const { return count == 1; }
  [[nodiscard]] std::string suffix() const { return is_whole() ? "" : std::string("-") + name; }
};

constexpr std::array parts{Part{"whole", 1, 0},     Part{"half-0", 2, 0},
                           Part{"half-1", 2, 1},    Part{"quarter-0", 4, 0},
                           Part{"quarter-1", 4, 1}, Part{"quarter-2", 4, 2},
                           Part{"quarter-3", 4, 3}};

struct Chip {
  std::string id;
  std::string name;
  std::string address;
  std::filesystem::path directory;
  std::optional<int> index;

  [[nodiscard]] std::optional<std::int64_t> mode() const {
    return common::read_number(directory / "mode");
  }
  void write(const char* file, int value) const {
    common::overwrite_file(directory / file, std::to_string(value) + "\n");
  }
};

/// What a listed device stands for.
struct Unit {
  Chip chip;
  Part part;

  [[nodiscard]] std::string name() const { return chip.name + part.suffix(); }
  [[nodiscard]] bool exists() const { return chip.mode() == part.count; }
};

// A chip is in one mode at a time, so a half and a quarter must exclude each other even where they
// would use different cores. Each part takes all of a counter of its own, and its fraction of the
// counter of every larger part. The smallest parts need none of their own.
void consume_counters(const Unit& unit, polydra::DeviceSink out) {
  const auto set = common::slug(unit.chip.id);
  if (unit.part.count < most_parts) {
    out.counter(set, unit.part.name, most_parts);
    out.consumes(set, unit.part.name, most_parts);
  }
  for (const auto& larger : parts) {
    if (larger.count < unit.part.count)
      out.consumes(set, larger.name, most_parts / unit.part.count);
  }
}

void list_device(const Unit& unit, polydra::DeviceSink out) {
  const auto& [chip, part] = unit;
  out.device({.hardware_id = chip.id + part.suffix(),
              .name = unit.name(),
              .model = "w1",
              .pci_address = chip.address,
              .secondary = !part.is_whole(),
              .may_share = true,
              .on_demand = !part.is_whole()});
  out.int_attribute("parts", part.count);
  out.capacity("memory", chip_memory / part.count);
  out.request_policy("memory", {.min = memory_step, .step = memory_step, .equal_share = true});
  consume_counters(unit, out);
}

std::string priority_of(const polydra::ClaimedDevice& device) {
  // A host of ABI 1.0 has no nested parameters, and so gives no default either.
  const auto given = device.parameters.find("scheduling.priority");
  if (given == device.parameters.end()) return "normal";
  const auto& priority = given->second;
  if (priority == "low" || priority == "normal" || priority == "high") return priority;
  throw std::runtime_error("scheduling.priority is " + common::quote(priority) +
                           "; it must be low, normal or high");
}

// The backend is not concurrent, so it gets one call at a time and needs no locks.
class Widget {
 public:
  static void describe(polydra::Description out) {
    out.identity({.driver_name = "widget.example.com",
                  .version = "1.0.0",
                  .cdi_kind = "example.com/widget",
                  .resource_name = "example.com/widget"});
    out.pci_id(pci_vendor, pci_device);
    out.config_kind("widget.example.com/v1", "WidgetConfig");
    out.parameter({"scheduling.priority", polydra::Type::string, "normal", "low, normal or high"});
  }

  explicit Widget(polydra::Host host) : host_(host), slots_(host) {
    host.watch(host.machine_path("/dev"));
  }

  void enumerate(polydra::DeviceSink out) {
    std::vector<std::string> problems;
    chips_ = find_chips(problems);
    for (const auto& problem : problems) out.problem(problem);
    units_.clear();
    for (const auto& chip : chips_) {
      out.needs(polydra::Access::write, "/sys/bus/pci/devices/" + chip.address + "/mode",
                "to split " + chip.name);
      for (const auto& part : parts) {
        // A host of ABI 1.0 would not say which parts are held, so no chip is split for it.
        if (!part.is_whole() && host_.abi_minor() == 0) continue;
        list_device(units_[chip.id + part.suffix()] = {chip, part}, out);
      }
    }
  }

  // The parts get their chip's health from the host, through the counter that they all consume.
  void health(polydra::HealthSink out) const {
    for (const auto& chip : chips_) {
      const auto state = common::read_attribute(chip.directory / "state").value_or("");
      if (state == "ok") continue;
      out.report(chip.id, polydra::Health::unhealthy,
                 (state.empty() ? "the chip does not answer" : "the chip reports " + state) +
                     "; run polydra devices reset " + chip.name);
    }
  }

  void edits(const polydra::Claim& claim, polydra::EditSink out) const {
    for (std::size_t i = 0; i < claim.devices.size(); ++i) {
      out.for_device(i);
      // With this mode, a container need not run as root or know a group of the host's.
      out.node({.path = node_of(claim.devices[i]), .permissions = "rw", .mode = 0666});
    }
    for (const auto& [request, devices] : claim.requests()) {
      // The agent only accounts for shares. The vendor's library would keep to these limits.
      std::string limits;
      for (const auto* device : devices) {
        if (!device->share.contains("memory")) continue;
        limits += (limits.empty() ? "" : ",") + node_of(*device) + "=" + device->share.at("memory");
      }
      out.for_request(request);
      out.env("WIDGET_PRIORITY", priority_of(*devices.front()));
      if (!limits.empty()) out.env("WIDGET_MEMORY_LIMITS", limits);
    }
  }

  // This goes by the chip's state alone, so it is safe to repeat after a crash.
  void prepare(const polydra::Claim& claim) const {
    for (const auto& device : claim.devices) {
      const auto& unit = unit_of(device.hardware_id);
      if (!unit.exists()) {
        require_unheld(unit.chip, claim, "changing the mode of");
        unit.chip.write("mode", unit.part.count);
      } else if (!device.others_hold) {
        unit.chip.write("clear", unit.part.number);
      }
    }
  }

  // The last holder of a chip's parts makes it whole again. A vanished chip needs nothing.
  void unprepare(const polydra::Claim& claim) const {
    for (const auto& device : claim.devices) {
      if (!units_.contains(device.hardware_id)) continue;
      const auto& unit = unit_of(device.hardware_id);
      if (!unit.part.is_whole() && unit.exists() && !held_unit(unit.chip, claim))
        unit.chip.write("mode", 1);
    }
  }

  void reset_devices(const polydra::Claim& claim) const {
    for (const auto& device : claim.devices) {
      const auto& chip = unit_of(device.hardware_id).chip;
      require_unheld(chip, claim, "resetting");
      chip.write("reset", 1);
    }
  }

  void telemetry(const std::vector<polydra::Usage>& /*usages*/, polydra::ReadingSink out) const {
    const auto is_main = [](const common::Sensor& sensor) { return sensor.label != "memory"; };
    for (const auto& chip : chips_) common::Meter(out, chip.id).sensors(chip.directory, is_main);
  }

 private:
  /// The slot table gives a chip that cannot answer the id and the name that it had before.
  std::vector<Chip> find_chips(std::vector<std::string>& problems) {
    std::vector<common::ProbeResult> probed;
    for (const auto& function : common::find_pci_functions(host_, pci_vendor)) {
      if (function.device != pci_device) continue;
      const auto read = [&](const char* file) {
        return common::read_attribute(function.directory / file).value_or("");
      };
      probed.push_back({.address = function.address,
                        .device = function.device,
                        .number = common::number_after("", read("index")),
                        .unique_id = read("serial")});
    }
    slots_.update(probed);
    slots_.save(problems);

    std::vector<Chip> chips;
    for (const auto& seen : probed) {
      const auto slot =
          std::ranges::find(slots_.records(), seen.address, &common::SlotRecord::address);
      if (slot == slots_.records().end()) {
        problems.push_back("the chip " + seen.address + " has no index; load the driver widget");
        continue;
      }
      chips.push_back({slot->hardware_id, "widget-" + std::to_string(slot->number), seen.address,
                       common::pci_dir(host_, seen.address), seen.number});
    }
    return chips;
  }

  [[nodiscard]] const Unit& unit_of(const std::string& hardware_id) const {
    const auto found = units_.find(hardware_id);
    if (found == units_.end()) throw std::runtime_error("the device " + hardware_id + " is gone");
    return found->second;
  }

  [[nodiscard]] std::string node_of(const polydra::ClaimedDevice& device) const {
    const auto& unit = unit_of(device.hardware_id);
    if (!unit.chip.index)
      throw std::runtime_error(unit.chip.name + " has no node; load the driver widget");
    // Before prepare, the chip may be in any mode. Admin access is never prepared.
    if (!device.unprepared && !device.admin && !unit.exists()) {
      throw std::runtime_error(unit.name() + " does not exist, because the chip " +
                               unit.chip.address + " is not in mode " +
                               std::to_string(unit.part.count));
    }
    return "/dev/widget" + std::to_string(*unit.chip.index) + unit.part.suffix();
  }

  /// Returns a part of the chip that another holder uses, or null.
  [[nodiscard]] const Unit* held_unit(const Chip& chip, const polydra::Claim& claim) const {
    for (const auto& id : claim.held) {
      if (units_.contains(id) && unit_of(id).chip.id == chip.id) return &unit_of(id);
    }
    return nullptr;
  }

  void require_unheld(const Chip& chip, const polydra::Claim& claim, const char* action) const {
    if (const auto* held = held_unit(chip, claim)) {
      throw std::runtime_error(action + (" " + chip.name) + " would disturb " + held->name() +
                               ", which is in use");
    }
  }

  polydra::Host host_;
  common::SlotTable slots_;
  std::vector<Chip> chips_;
  /// By hardware id. Later calls answer from what the last enumerate found.
  std::map<std::string, Unit> units_;
};

}  // namespace

POLYDRA_BACKEND(Widget)
