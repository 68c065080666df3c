// Chips that exist only in the configuration, and misbehave when a file tells them to.
#include <algorithm>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <polydra/backend.hpp>
#include <set>
#include <stdexcept>
#include <thread>

namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr std::int64_t max_chips = 4096;
constexpr std::int64_t chip_memory = std::int64_t{16} << 30;
constexpr std::int64_t max_partitions = 16;
constexpr std::string_view name_prefix = "chip-";
constexpr std::string_view partition_infix = "-part-";

std::string chip_name(std::int64_t index) {
  return std::string(name_prefix) + std::to_string(index);
}

// A partition's id is its chip's, then "-part-" and its own number.
std::string chip_of(const std::string& hardware_id) {
  return hardware_id.substr(0, hardware_id.find(partition_infix));
}

std::int64_t index_of(const std::string& hardware_id) {
  std::int64_t index = 0;
  const auto chip = chip_of(hardware_id);
  if (chip.starts_with(name_prefix)) {
    std::from_chars(chip.data() + name_prefix.size(), chip.data() + chip.size(), index);
  }
  if (chip != chip_name(index)) throw std::runtime_error("there is no fake chip " + hardware_id);
  return index;
}

/// The chips stand in a row, two to a board. Negative for devices that overlap.
std::int64_t pair_score(const std::string& a, const std::string& b) {
  const auto first = index_of(a);
  const auto second = index_of(b);
  if (first == second) return a == b || a == chip_of(a) || b == chip_of(b) ? -1 : 4;
  if (first / 2 == second / 2) return 3;
  return std::abs(first - second) == 1 ? 1 : 0;
}

/// "3" for a chip, and "3.1" for a partition of it.
std::string number_of(const polydra::ClaimedDevice& device) {
  auto number = device.hardware_id.substr(name_prefix.size());
  const auto infix = number.find(partition_infix);
  return infix == std::string::npos ? number : number.replace(infix, partition_infix.size(), ".");
}

/// Made up: a held chip's load swings slowly, out of step with the others', and the rest follows.
void invent_readings(const std::string& chip, std::int64_t index, bool is_busy,
                     polydra::ReadingSink out) {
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

class Fake {
 public:
  static void describe(polydra::Description out) {
    out.identity({.driver_name = "fake.polydra.dev",
                  .version = POLYDRA_VERSION,
                  .cdi_kind = "polydra.dev/fake",
                  .resource_name = "polydra.dev/fake",
                  .concurrent = true});
    out.setting({"chips", polydra::Type::integer, "0", "How many chips to pretend to have"});
    out.setting(
        {"partitions", polydra::Type::integer, "0", "Also offer each chip in this many parts"});
    out.setting({"control_dir", polydra::Type::string, "/run/polydra/fake",
                 "Where a file chip-N makes that chip misbehave"});
    out.parameter({"note", polydra::Type::string, {}, "Text to pass on as FAKE_NOTE"});
  }

  explicit Fake(polydra::Host host)
      : chips_(host.int_setting("chips").value_or(0)),
        partitions_(host.int_setting("partitions").value_or(0)),
        control_dir_(host.setting("control_dir").value_or("")) {
    require_within("chips", chips_, max_chips);
    require_within("partitions", partitions_, max_partitions);
    if (chips_ > 0) host.watch_writes(control_dir_);
  }

  void enumerate(polydra::DeviceSink out) const {
    for (const auto index : present_chips()) {
      const auto name = chip_name(index);
      add_device(out, name, index, false);
      if ((index | 1) < chips_) out.group("pair-" + std::to_string(index / 2));
      for (std::int64_t part = 0; part < partitions_; ++part)
        out.consumes(name, std::to_string(part));
      for (std::int64_t part = 0; part < partitions_; ++part) {
        add_device(out, name + std::string(partition_infix) + std::to_string(part), index, true);
        out.consumes(name, std::to_string(part));
      }
    }
  }

  void health(polydra::HealthSink out) const {
    for (std::int64_t index = 0; index < chips_; ++index) {
      const auto name = chip_name(index);
      const auto order = order_for(name);
      if (order == "degraded") {
        out.report(name, polydra::Health::degraded, blame(name, order));
      } else if (order == "unhealthy") {
        out.report(name, polydra::Health::unhealthy, blame(name, order));
      } else if (!is_known(order)) {
        out.report(
            name, polydra::Health::unknown,
            blame(name, order) + ", not degraded, unhealthy, gone, fail-prepare, hang or crash");
      }
    }
  }

  static void edits(const polydra::Claim& claim, polydra::EditSink out) {
    for (std::size_t i = 0; i < claim.devices.size(); ++i) {
      const auto number = number_of(claim.devices[i]);
      out.for_device(i);
      // Every machine has /dev/null, so a fake chip needs no mknod.
      out.node({.path = "/dev/fake/" + number, .host_path = "/dev/null", .permissions = "rw"});
      // Unlike the list below, this survives a container taking several requests or claims.
      auto variable = "FAKE_CHIP_" + number;
      std::ranges::replace(variable, '.', '_');
      out.env(variable, "/dev/fake/" + number);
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

  void prepare(const polydra::Claim& claim) const {
    for (const auto& device : claim.devices) {
      const auto chip = chip_of(device.hardware_id);
      auto order = order_for(chip);
      for (; order == "hang"; order = order_for(chip)) std::this_thread::sleep_for(20ms);
      if (order == "crash") std::abort();
      if (order == "fail-prepare") throw std::runtime_error(blame(chip, order));
      // Stands for a real chip's setup, and shows how often it was done and for whom.
      std::error_code without_control_dir;
      fs::create_directory(control_dir_ / "setup", without_control_dir);
      std::ofstream(control_dir_ / "setup" / device.hardware_id, std::ios::app)
          << claim.holder << '\n';
    }
  }

  void unprepare(const polydra::Claim& claim) const {
    for (const auto& device : claim.devices) {
      std::error_code never_set_up;
      fs::remove(control_dir_ / "setup" / device.hardware_id, never_set_up);
    }
  }

  void telemetry(const std::vector<polydra::Usage>& usages, polydra::ReadingSink out) const {
    std::set<std::string> busy;
    for (const auto& usage : usages) busy.insert(chip_of(usage.hardware_id));
    for (const auto index : present_chips()) {
      const auto name = chip_name(index);
      invent_readings(name, index, busy.contains(name), out);
    }
  }

  void labels(polydra::LabelSink out) const {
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

  void add_device(polydra::DeviceSink out, const std::string& name, std::int64_t index,
                  bool is_partition) const {
    out.device({.hardware_id = name,
                .name = name,
                .model = "fake",
                .driver_version = POLYDRA_VERSION,
                .firmware_version = "1.0.0",
                .secondary = is_partition});
    out.int_attribute("index", index);
    out.string_attribute("model", "fake");
    out.string_attribute("unit", is_partition ? "partition" : "chip");
    out.capacity("memory", is_partition ? chip_memory / partitions_ : chip_memory);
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
  fs::path control_dir_;
};

}  // namespace

POLYDRA_BACKEND(Fake)
