// Chips that exist only in the configuration, and misbehave when a file tells them to.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <polydra/backend.hpp>
#include <set>
#include <stdexcept>
#include <thread>

#include "instances.hpp"
#include "layout.hpp"

namespace polydra::fake {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr std::int64_t max_chips = 4096;
constexpr std::int64_t chip_memory = std::int64_t{16} << 30;
constexpr std::int64_t memory_step = 1 << 20;
constexpr std::int64_t max_partitions = 16;

/// Made up: a held chip's load swings slowly, out of step with the others', and the rest follows.
void invent_readings(const std::string& chip, std::int64_t index, bool is_busy, ReadingSink out) {
  const auto wave =
      std::sin(static_cast<double>(std::time(nullptr)) / 45 + static_cast<double>(index));
  const double load = is_busy ? 0.7 + 0.25 * wave : 0;
  const auto memory = static_cast<double>(chip_memory);
  const auto give = [&](const char* name, const char* unit, double value) {
    out.reading({chip, name, unit, {}, std::round(value * 100) / 100});
  };
  give("temperature", "celsius", 36 + wave + 40 * load);
  give("temperature_limit", "celsius", 95);
  give("power", "watts", 30 + 160 * load);
  give("power_limit", "watts", 200);
  give("utilization", "ratio", load);
  give("memory_used", "bytes", is_busy ? memory * 0.75 : 0);
  give("memory_total", "bytes", memory);
}

void require_within(const char* setting, std::int64_t value, std::int64_t most) {
  if (value >= 0 && value <= most) return;
  throw std::runtime_error(std::string("the setting ") + setting + " is " + std::to_string(value) +
                           "; it must be from 0 to " + std::to_string(most));
}

/// Such as FAKE_CHIP_3_1 for the partition 3.1.
std::string variable(const char* prefix, std::string number) {
  std::ranges::replace(number, '.', '_');
  return prefix + number;
}

void remove_line(const fs::path& file, const std::string& unwanted) {
  std::string kept;
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    if (line != unwanted) kept += line + '\n';
  }
  if (lines.is_open()) std::ofstream(file) << kept;
}

class Fake {
 public:
  static void describe(Description out) {
    out.identity({.driver_name = "fake.polydra.dev",
                  .version = POLYDRA_VERSION,
                  .cdi_kind = "polydra.dev/fake",
                  .resource_name = "polydra.dev/fake",
                  .concurrent = true,
                  .simulated = true});
    out.setting({"chips", Type::integer, "0", "How many chips to pretend to have"});
    out.setting({"partitions", Type::integer, "0", "Also offer each chip in this many parts"});
    out.setting({"on_demand", Type::boolean, "false", "Make a partition only when a pod gets it"});
    out.setting(
        {"whole_chips", Type::boolean, "true", "Offer whole chips beside their partitions"});
    out.setting({"control_dir", Type::string, "/run/polydra/fake",
                 "Where a file chip-N makes that chip misbehave"});
    out.parameter({"note", Type::string, {}, "Text to pass on as FAKE_NOTE"});
  }

  explicit Fake(Host host)
      : chips_(host.int_setting("chips").value_or(0)),
        partitions_(host.int_setting("partitions").value_or(0)),
        on_demand_(host.bool_setting("on_demand").value_or(false)),
        whole_chips_(host.bool_setting("whole_chips").value_or(true)),
        control_dir_(host.setting("control_dir").value_or("")),
        instances_(host.state_dir() / "partitions") {
    require_within("chips", chips_, max_chips);
    require_within("partitions", partitions_, max_partitions);
    if (chips_ > 0 && partitions_ == 0 && (on_demand_ || !whole_chips_)) {
      throw std::runtime_error(
          std::string(on_demand_ ? "on_demand = true" : "whole_chips = false") +
          " needs the setting partitions");
    }
    if (on_demand_ && host.abi_minor() == 0) {
      host.warn("this agent is too old for on_demand, so only whole chips are offered");
      partitions_ = 0;
      whole_chips_ = true;
    }
    if (chips_ > 0) host.watch_writes(control_dir_);
    if (chips_ > 0 && on_demand_) host.watch(host.state_dir() / "partitions");
  }

  void enumerate(DeviceSink out) const {
    for (const auto index : present_chips()) {
      const auto name = chip_name(index);
      out.configured_away(name);
      out.configured_away(name + std::string(partition_infix) + "*");
      if (whole_chips_) {
        add_device(out, name, index, false);
        if ((index | 1) < chips_) out.group("pair-" + std::to_string(index / 2));
        for (std::int64_t part = 0; part < partitions_; ++part)
          out.consumes(name, std::to_string(part));
      }
      for (std::int64_t part = 0; part < partitions_; ++part) {
        add_device(out, partition_name(name, part), index, true);
        out.consumes(name, std::to_string(part));
      }
    }
  }

  void health(HealthSink out) const {
    for (std::int64_t index = 0; index < chips_; ++index) {
      const auto name = chip_name(index);
      const auto order = order_for(name);
      for (const auto& id : primary_devices(name)) {
        if (order == "degraded") {
          out.report(id, Health::degraded, blame(name, order));
        } else if (order == "unhealthy") {
          out.report(id, Health::unhealthy, blame(name, order));
        } else if (order == "notice") {
          out.notice(id, "notice", "fake", blame(name, order));
        } else if (!is_known(order)) {
          out.report(id, Health::unknown,
                     blame(name, order) +
                         ", not degraded, unhealthy, notice, gone, fail-prepare, hang or crash");
        }
      }
    }
  }

  void edits(const Claim& claim, EditSink out) const {
    for (std::size_t i = 0; i < claim.devices.size(); ++i) {
      out.for_device(i);
      add_edits(claim.devices[i], out);
    }
    for (const auto& [request, devices] : claim.requests()) {
      std::string visible;
      for (const auto* device : devices) {
        visible += (visible.empty() ? "" : ",") + number_of(*device);
      }
      out.for_request(request);
      out.env("FAKE_VISIBLE_CHIPS", visible);
      const auto& parameters = devices.front()->parameters;
      if (parameters.contains("note")) out.env("FAKE_NOTE", parameters.at("note"));
    }
  }

  void prepare(const Claim& claim) const {
    for (const auto& device : claim.devices) {
      const auto chip = chip_of(device.hardware_id);
      auto order = order_for(chip);
      for (; order == "hang"; order = order_for(chip)) std::this_thread::sleep_for(20ms);
      if (order == "crash") std::abort();
      if (order == "fail-prepare") throw std::runtime_error(blame(chip, order));
      if (is_on_demand(device)) instances_.make_if_missing(device.hardware_id, claim.holder);
      // Stands for a real chip's setup, and shows how often it was done and for whom.
      std::error_code without_control_dir;
      fs::create_directory(control_dir_ / "setup", without_control_dir);
      std::ofstream(control_dir_ / "setup" / device.hardware_id, std::ios::app)
          << claim.holder << '\n';
    }
  }

  void unprepare(const Claim& claim) const {
    for (const auto& device : claim.devices) {
      const auto setup = control_dir_ / "setup" / device.hardware_id;
      if (device.others_hold) {
        remove_line(setup, claim.holder);
        continue;
      }
      // The setting on_demand may have been turned off since the partition was made.
      if (device.hardware_id != chip_of(device.hardware_id)) instances_.remove(device.hardware_id);
      std::error_code never_set_up;
      fs::remove(setup, never_set_up);
    }
  }

  /// Resets the whole chip, also for a partition. That cures what its control file makes it report.
  void reset_devices(const Claim& claim) const {
    for (const auto& device : claim.devices) {
      const auto chip = chip_of(device.hardware_id);
      const auto order = order_for(chip);
      if (index_of(chip) >= chips_ || order == "gone") throw std::runtime_error(chip + " is gone");
      for (const auto& held : claim.held) {
        if (chip_of(held) == chip)
          throw std::runtime_error("that would also reset " + held + ", which is in use");
      }
      for (std::int64_t part = 0; part < max_partitions; ++part)
        instances_.remove(partition_name(chip, part));
      if (order == "degraded" || order == "unhealthy" || order == "notice")
        fs::remove(control_dir_ / chip);
    }
  }

  void diagnose_node(FindingSink out) const {
    if (chips_ == 0) return;
    bool behaves = true;
    for (std::int64_t index = 0; index < chips_; ++index) {
      const auto order = order_for(chip_name(index));
      // Nothing else shows these until a pod gets the chip.
      if (order != "fail-prepare" && order != "hang" && order != "crash") continue;
      out.warning(blame(chip_name(index), order),
                  "Remove that file, or no pod can start on the chip.");
      behaves = false;
    }
    if (behaves) out.ok("no fake chip is told to fail its prepare");
  }

  void telemetry(const std::vector<Usage>& usages, ReadingSink out) const {
    std::set<std::string> busy;
    for (const auto& usage : usages) busy.insert(chip_of(usage.hardware_id));
    for (const auto index : present_chips()) {
      const auto name = chip_name(index);
      invent_readings(primary_devices(name).front(), index, busy.contains(name), out);
    }
  }

  void labels(LabelSink out) const {
    const auto count = present_chips().size();
    if (count == 0) return;
    out.label("fake.polydra.dev/present", "true");
    out.label("fake.polydra.dev/count", std::to_string(count));
  }

  static std::int64_t affinity(const std::vector<std::string>& hardware_ids) {
    std::int64_t sum = 0;
    for (auto one = hardware_ids.begin(); one != hardware_ids.end(); ++one) {
      for (auto other = hardware_ids.begin(); other != one; ++other) {
        const auto score = pair_score(*one, *other);
        if (score < 0) return score;
        sum += score;
      }
    }
    return sum;
  }

 private:
  [[nodiscard]] std::vector<std::int64_t> present_chips() const {
    std::vector<std::int64_t> indexes;
    for (std::int64_t index = 0; index < chips_; ++index) {
      if (order_for(chip_name(index)) != "gone") indexes.push_back(index);
    }
    return indexes;
  }

  [[nodiscard]] std::vector<std::string> primary_devices(const std::string& chip) const {
    if (whole_chips_) return {chip};
    std::vector<std::string> ids;
    ids.reserve(partitions_);
    for (std::int64_t part = 0; part < partitions_; ++part)
      ids.push_back(partition_name(chip, part));
    return ids;
  }

  [[nodiscard]] bool is_on_demand(const ClaimedDevice& device) const {
    return on_demand_ && device.hardware_id != chip_of(device.hardware_id);
  }

  void add_edits(const ClaimedDevice& device, EditSink out) const {
    const auto number = number_of(device);
    if (is_on_demand(device)) {
      const auto instance = instances_.id_of(device.hardware_id);
      if (instance.empty() && (device.unprepared || device.admin)) return;
      if (instance.empty())
        throw std::runtime_error("the partition " + device.hardware_id + " does not exist");
      out.env(variable("FAKE_INSTANCE_", number), instance);
    }
    // Every machine has /dev/null, so a fake chip needs no mknod.
    out.node({.path = "/dev/fake/" + number, .host_path = "/dev/null", .permissions = "rw"});
    // Unlike FAKE_VISIBLE_CHIPS, this survives a container taking several requests or claims.
    out.env(variable("FAKE_CHIP_", number), "/dev/fake/" + number);
    if (device.share.contains("memory"))
      out.env(variable("FAKE_MEMORY_", number), device.share.at("memory"));
  }

  void add_device(DeviceSink out, const std::string& name, std::int64_t index,
                  bool is_partition) const {
    out.device({.hardware_id = name,
                .name = name,
                .model = "fake",
                .driver_version = POLYDRA_VERSION,
                .firmware_version = "1.0.0",
                .secondary = is_partition && whole_chips_,
                .may_share = true,
                .on_demand = is_partition && on_demand_});
    out.int_attribute("index", index);
    out.string_attribute("model", "fake");
    out.string_attribute("unit", is_partition ? "partition" : "chip");
    out.capacity("memory", is_partition ? chip_memory / partitions_ : chip_memory);
    out.request_policy("memory", {.min = memory_step, .step = memory_step, .equal_share = true});
  }

  static bool is_known(const std::string& order) {
    return order.empty() || order == "healthy" || order == "gone" || order == "fail-prepare" ||
           order == "hang" || order == "crash";
  }

  [[nodiscard]] std::string order_for(const std::string& chip) const {
    std::string word;
    std::ifstream(control_dir_ / chip) >> word;
    std::ranges::transform(word, word.begin(),
                           [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
    return word;
  }

  [[nodiscard]] std::string blame(const std::string& chip, const std::string& order) const {
    return (control_dir_ / chip).string() + " says " + order;
  }

  std::int64_t chips_;
  std::int64_t partitions_;
  bool on_demand_;
  bool whole_chips_;
  fs::path control_dir_;
  Instances instances_;
};

}  // namespace
}  // namespace polydra::fake

POLYDRA_BACKEND(polydra::fake::Fake)
