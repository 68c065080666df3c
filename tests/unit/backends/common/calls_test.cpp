// Telemetry, labels, groups and affinity of the real backends, each in its host process.
#include <atomic>
#include <cstdlib>
#include <fstream>
#include <thread>

#include "core/backend/supervisor/backend.hpp"
#include "core/base/process.hpp"
#include "unit/catch.hpp"

namespace polydra::core {
namespace {

using Values = std::map<std::string, double>;
/// By name, the members' names.
using Groups = std::map<std::string, std::set<std::string>>;

constexpr double gib = 1 << 30;

/// A backend on the host that a script of the harness builds.
class Simulation {
 public:
  Simulation(const std::string& vendor, const std::vector<std::string>& arguments,
             const TextMap& settings = {}, bool read_only = false)
      : root_(make_dir()),
        backend(fs::read_symlink("/proc/self/exe").parent_path().parent_path() /
                    "lib/dra-backends" / (vendor + ".so"),
                {.call = 30s, .prepare = 30s}, [this] { ++announcements; }) {
    if (vendor != "fake") add(vendor, arguments);
    OpenRequest request{.backend_name = vendor,
                        .host_root = root_,
                        .state_dir = root_ / "state",
                        .read_only = read_only,
                        .settings = settings};
    request.settings.merge(defaults_of(backend.describe().settings));
    backend.open(request);
    scan();
  }
  ~Simulation() {
    backend.process().stop();
    std::error_code ignored;
    fs::remove_all(root_, ignored);
  }

  void add(const std::string& vendor, const std::vector<std::string>& arguments) {
    Command command{{"/usr/bin/python3", "-B", "-m", "harness." + vendor + "_host", root_},
                    {"PYTHONPATH=" TESTS}};
    command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
    output_of(command, after(30s), {});
  }

  void scan(const std::optional<TextMap>& node_labels = TextMap()) {
    const auto result = backend.scan({node_labels});
    REQUIRE(result.failure.value_or("").empty());
    groups.clear();
    for (const auto& device : result.scan.devices) {
      ids_[device.name] = device.hardware_id;
      for (const auto& group : device.groups) groups[group.first].insert(device.name);
    }
  }

  [[nodiscard]] fs::path path(const std::string& name) const { return root_ / name; }
  [[nodiscard]] std::string id(const std::string& name) const { return ids_.at(name); }
  void write(const std::string& name, const std::string& text) const {
    REQUIRE(fs::exists(path(name)));
    std::ofstream(path(name)) << text << '\n';
  }

  /// By "name unit part"; a counter has "total" for its unit.
  Values readings(const std::string& name) {
    Values values;
    for (const auto& one : backend.telemetry({{id(name), "holder"}})) {
      if (one.hardware_id != id(name)) continue;
      const auto key = one.name + " " + (one.counter ? "total" : one.unit) + " " + one.part;
      REQUIRE(values.emplace(key, one.value).second);
    }
    return values;
  }

  std::int64_t affinity(std::vector<std::string> names) {
    for (auto& name : names) name = id(name);
    return backend.affinity(names);
  }

 private:
  static fs::path make_dir() {
    std::string name = fs::temp_directory_path() / "polydra-XXXXXX";
    REQUIRE(::mkdtemp(name.data()) != nullptr);
    return name;
  }

  fs::path root_;
  TextMap ids_;

 public:
  std::atomic<int> announcements = 0;
  Groups groups;
  Backend backend;
};

TEST_CASE("tt gives a card's sensors in base units, and only its death for a hung one") {
  Simulation host("tt", {"--board=p150a"});
  CHECK(host.readings("tt-0") == Values{{"alive  ", 1},
                                        {"temperature celsius ", 51.431},
                                        {"temperature_limit celsius ", 90},
                                        {"voltage volts ", 0.74},
                                        {"voltage_limit volts ", 0.9},
                                        {"current amperes ", 52},
                                        {"current_limit amperes ", 200},
                                        {"power watts ", 38},
                                        {"power_limit watts ", 150},
                                        {"fan_speed rpm ", 2000},
                                        {"clock hertz ai", 800e6},
                                        {"clock hertz axi", 960e6},
                                        {"clock hertz arc", 800e6},
                                        {"heartbeats total ", 5470},
                                        {"thermal_trips total ", 0}});
  host.write("sys/class/tenstorrent/tenstorrent!0/tt_serial", "FFFFFFFFFFFFFFFF");
  CHECK(host.readings("tt-0") == Values{{"alive  ", 0}});
}

TEST_CASE("tt labels a Galaxy, and prefers chips of one tray") {
  Simulation host("tt", {"--board=galaxy-wormhole"});
  CHECK(host.backend.labels() == TextMap{{"tenstorrent.com/device.present", "true"},
                                         {"tenstorrent.com/accelerator.count", "32"},
                                         {"tenstorrent.com/accelerator.family", "wormhole"},
                                         {"tenstorrent.com/accelerator.product", "ubb"}});
  CHECK(host.affinity({"tt-0", "tt-7"}) > host.affinity({"tt-7", "tt-8"}));
  CHECK(host.affinity({"tt-tray-1", "tt-8"}) >= 0);
  CHECK(host.affinity({"tt-tray-1", "tt-7"}) < 0);
  CHECK_THROWS(host.backend.affinity({"tray-5"}));
}

TEST_CASE("tt labels a host of different cards as mixed") {
  Simulation host("tt", {"--board=p150a"});
  host.add("tt", {"--board=n150"});
  host.scan();
  const auto labels = host.backend.labels();
  CHECK(labels.at("tenstorrent.com/accelerator.family") == "mixed");
  CHECK(labels.at("tenstorrent.com/accelerator.families") == "blackhole.wormhole");
  CHECK(labels.at("tenstorrent.com/accelerator.product") == "mixed");
  CHECK(labels.at("tenstorrent.com/accelerator.products") == "n150.p150");
}

TEST_CASE("a read-only run of tt neither resets nor writes") {
  // A reset could only fail here, since the nodes are plain files.
  const bool read_only = GENERATE(true, false);
  Simulation host("tt", {}, {{"reset", "always"}}, read_only);
  const ClaimDevices holding{"holder", {{.name = "tt-0", .hardware_id = host.id("tt-0")}}};
  if (read_only) {
    CHECK_NOTHROW(host.backend.prepare(holding));
  } else {
    CHECK_THROWS(host.backend.prepare(holding));
  }
  CHECK(fs::exists(host.path("state")) != read_only);
}

TEST_CASE("furiosa gives an idle card's readings, and only its death for a dead one") {
  Simulation host("furiosa", {});
  const auto values = host.readings("npu1");
  for (const auto& expected : Values{{"alive  ", 1},
                                     {"temperature celsius ", 41.34},
                                     {"temperature celsius ambient", 30.2},
                                     {"power watts ", 37.44},
                                     {"power_limit watts ", 225},
                                     {"clock hertz pe7", 1.7e9},
                                     {"throttled  app_power_cap", 1},
                                     {"throttled  thermal_slowdown", 0},
                                     {"governor  performance", 1},
                                     {"governor  powersave", 0},
                                     {"utilization ratio ", 0},
                                     {"memory_used bytes ", 0},
                                     {"memory_total bytes ", 47.5 * gib}}) {
    CAPTURE(expected.first);
    CHECK(values.at(expected.first) == expected.second);
  }
  host.write("sys/class/rngd_mgmt/rngd!npu1mgmt/device_state", "2");
  CHECK(host.readings("npu1") == Values{{"alive  ", 0}});
}

TEST_CASE("furiosa counts fused cores' memory once, and utilization between two calls") {
  Simulation host("furiosa", {"--count=1"});
  const auto write_to_half = [&](const std::string& file, const std::string& text) {
    for (const char* core : {"4/", "5/", "6/", "7/"}) {
      host.write("sys/class/rngd_mgmt/rngd!npu0pe" + (core + file), text);
    }
  };
  host.write("sys/class/rngd_mgmt/rngd!npu0mgmt/pe_occupancy", "0\n0\n0\n0\n1\n1\n1\n1");
  write_to_half("alloc_status",
                "dram_capacity: 0x5c0000000\ndram_usage: 0x80000000\n"
                "shared_capacity: 0x30000000\nshared_usage: 0x10000000");
  write_to_half("metrics", "CycleCount: 0x1000\nTaskCycleCount: 0x100");
  auto values = host.readings("npu0");
  CHECK(values.at("memory_used bytes ") == 2.25 * gib);
  CHECK(values.at("task_cycles total pe4") == 0x100);
  CHECK_FALSE(values.contains("utilization ratio "));

  write_to_half("metrics", "CycleCount: 0x2000\nTaskCycleCount: 0xd00");
  values = host.readings("npu0");
  CHECK(values.at("core_utilization ratio pe4") == 0.75);
  CHECK(values.at("utilization ratio ") == 0.375);

  write_to_half("metrics", "CycleCount: 0x3000\nTaskCycleCount: 0x1500");
  CHECK(host.readings("npu0-cores-4-7") == Values{{"utilization ratio ", 0.5},
                                                  {"memory_used bytes ", 2.25 * gib},
                                                  {"memory_total bytes ", 23.75 * gib}});

  write_to_half("metrics", "CycleCount: 0x10\nTaskCycleCount: 0x1");
  CHECK_FALSE(host.readings("npu0").contains("utilization ratio "));
}

TEST_CASE("furiosa scores the links that the vendor's tool reported for that server") {
  Simulation host("furiosa", {});
  CHECK(host.affinity({"npu1", "npu2"}) == 30);
  CHECK(host.affinity({"npu1", "npu3"}) == 20);
  CHECK(host.affinity({"npu0", "npu3"}) == 10);
  CHECK(host.affinity({"npu1", "npu2", "npu3"}) == 30 + 20 + 20);
  CHECK(host.affinity({"npu0-cores-0-3", "npu0-cores-4-5"}) == 70);
  CHECK(host.affinity({"npu0-cores-0-3", "npu0-cores-2"}) < 0);
  host.write("sys/bus/pci/devices/0000:81:00.0/local_cpus", "00000000,00000000");
  host.scan();
  CHECK(host.affinity({"npu0", "npu3"}) == 0);
}

TEST_CASE("furiosa labels versions, and firmware only where the cards agree") {
  Simulation host("furiosa", {"--server=one-socket"});
  TextMap expected{{"furiosa.ai/npu.count", "2"},
                   {"furiosa.ai/npu.family", "rngd"},
                   {"furiosa.ai/npu.product", "rngd"},
                   {"furiosa.ai/driver.version", "2025.4.0"},
                   {"furiosa.ai/driver.version.major", "2025"},
                   {"furiosa.ai/driver.version.minor", "4"},
                   {"furiosa.ai/driver.version.patch", "0"},
                   {"furiosa.ai/driver.version.prerelease", "dev2"},
                   {"furiosa.ai/driver.version.metadata", "0e9e56a"}};
  CHECK(host.backend.labels().at("furiosa.ai/firmware.version") == "2026.2.2");
  host.write("sys/class/rngd_mgmt/rngd!npu1mgmt/fw_version", "2026.2.3, c96cc0d");
  host.scan();
  CHECK(host.backend.labels() == expected);
}

TEST_CASE("groups are the sets that are wired together") {
  CHECK(Simulation("tpu", {"--count=8"}).groups == Groups{{"pair-0", {"0", "1"}},
                                                          {"pair-1", {"2", "3"}},
                                                          {"pair-2", {"4", "5"}},
                                                          {"pair-3", {"6", "7"}},
                                                          {"quad-0", {"0", "1", "2", "3"}},
                                                          {"quad-1", {"4", "5", "6", "7"}}});
  CHECK(Simulation("tpu", {}, {{"topology", "4x4"}}).groups ==
        Groups{{"host", {"0", "1", "2", "3"}}});
  CHECK(Simulation("tt", {"--board=p300a", "--count=2"}).groups ==
        Groups{{"board-0", {"tt-0", "tt-1"}}, {"board-2", {"tt-2", "tt-3"}}});
  CHECK(Simulation("furiosa", {}).groups == Groups{{"bridge-1", {"npu1", "npu2"}},
                                                   {"socket-0", {"npu0"}},
                                                   {"socket-1", {"npu1", "npu2", "npu3"}}});
  CHECK(Simulation("fake", {}, {{"chips", "3"}, {"control_dir", "/nonexistent"}}).groups ==
        Groups{{"pair-0", {"chip-0", "chip-1"}}});
}

TEST_CASE("tpu scores only blocks, and the first ones highest") {
  Simulation host("tpu", {"--count=8"});
  CHECK(host.affinity({"1", "0"}) > host.affinity({"6", "7"}));
  CHECK(host.affinity({"6", "7"}) >= 0);
  CHECK(host.affinity({"4", "5", "6", "7"}) >= 0);
  CHECK(host.affinity({"1", "2"}) < 0);
  CHECK(host.affinity({"0", "1", "2"}) < 0);
  CHECK(host.affinity({"0", "0"}) < 0);
  fs::remove(host.path("dev/vfio/7"));
  host.scan();
  CHECK(host.affinity({"6", "7"}) < 0);
}

TEST_CASE("tpu has libtpu serve metrics by default only as a device plugin") {
  Simulation host("tpu", {"--count=1"});
  for (const auto mode : {Mode::dra, Mode::device_plugin, Mode::standalone}) {
    const auto edits =
        host.backend.edits({.holder = "holder",
                            .devices = {{.name = "0", .hardware_id = host.id("0"), .request = "r"}},
                            .mode = mode});
    CHECK(edits.requests.at("r").env.contains("TPU_RUNTIME_METRICS_PORTS") ==
          (mode == Mode::device_plugin));
  }
}

TEST_CASE("tpu labels the node without feeding on its own labels, or taking over another's") {
  const std::string domain = "tpu.google.com/";
  const TextMap own{{domain + "present", "true"},
                    {domain + "accelerator", "tpu-v6e-slice"},
                    {domain + "chip-count", "4"},
                    {domain + "topology", "4x4"},
                    {domain + "from-polydra", "accelerator.chip-count.topology"}};
  CHECK(Simulation("tpu", {}, {{"topology", "4x4"}}).backend.labels() == own);

  // The setting has been removed, but the node still has the labels.
  Simulation host("tpu", {});
  host.scan(own);
  auto labels = host.backend.labels();
  CHECK(host.groups.contains("pair-0"));
  CHECK_FALSE(labels.contains(domain + "topology"));

  auto with_operators = labels;
  with_operators[domain + "topology"] = "4x8";
  host.scan(with_operators);
  CHECK(host.groups.contains("host"));
  CHECK(host.backend.labels() == labels);
}

TEST_CASE("fake chips are busy while held, and prefer their neighbours") {
  Simulation host("fake", {},
                  {{"chips", "4"}, {"partitions", "2"}, {"control_dir", "/nonexistent"}});
  CHECK(host.readings("chip-1").at("utilization ratio ") > 0.4);
  const auto idle = host.backend.telemetry({});
  CHECK(std::ranges::find(idle, "utilization", &Reading::name)->value == 0);
  CHECK(host.backend.labels().at("fake.polydra.dev/count") == "4");
  CHECK(host.affinity({"chip-0", "chip-1"}) > host.affinity({"chip-1", "chip-2"}));
  CHECK(host.affinity({"chip-1", "chip-2"}) > host.affinity({"chip-0", "chip-3"}));
  CHECK(host.affinity({"chip-0-part-0", "chip-0-part-1"}) > host.affinity({"chip-0", "chip-1"}));
  CHECK(host.affinity({"chip-0", "chip-0-part-1"}) < 0);
}

TEST_CASE("a change that raises no event is announced, and nothing else is") {
  const bool is_tt = GENERATE(true, false);
  Simulation host(is_tt ? "tt" : "furiosa", {}, {{"health_interval_ms", "100"}});
  host.scan();
  const int before = host.announcements;
  // There is no condition to wait on for something that must not happen.
  std::this_thread::sleep_for(500ms);
  CHECK(host.announcements == before);
  if (is_tt) {
    host.write("sys/bus/pci/devices/0000:c1:00.0/hwmon/hwmon4/temp1_input", "95000");
  } else {
    host.write("sys/class/rngd_mgmt/rngd!npu2mgmt/device_state", "1");
  }
  for (const auto deadline = after(30s); host.announcements == before && Clock::now() < deadline;) {
    std::this_thread::sleep_for(10ms);
  }
  CHECK(host.announcements > before);
}

}  // namespace
}  // namespace polydra::core
