// From sources and hardware to what is published and what a container is given.
#include <fstream>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "tpu/rules/machine.hpp"
#include "tpu/rules/metadata.hpp"
#include "unit/backends/tpu/fixtures.hpp"
#include "unit/catch.hpp"

namespace polydra::tpu::testing {
namespace {

using nlohmann::json;

Variables variables_of(const Hardware& hardware, const std::vector<Source>& sources = {}) {
  return host_variables(machine_of(hardware, sources), "");
}

Hardware recorded_hardware(const json& chips) {
  const auto id = [&](const char* key) {
    return static_cast<std::uint16_t>(std::stoi(chips.at(key).get<std::string>(), nullptr, 16));
  };
  return host_of(Family{.pci_device = id("pci_device"),
                        .pci_subsystem = id("pci_subsystem"),
                        .needs_vfio = chips.at("interface") == "vfio"},
                 chips.at("count").get<int>());
}

std::vector<Source> recorded_sources(const json& run) {
  const auto& config = run.at("config");
  std::vector sources{settings({.accelerator = config.value("accelerator", ""),
                                .chip_count = config.value("chip_count", ""),
                                .topology = config.value("topology", ""),
                                .ici_resiliency = config.value("ici_resiliency", "")})};
  if (run.at("tpu_env").is_string()) sources.push_back(tpu_env(run.at("tpu_env")));
  Answers answers;
  for (const auto& path : slice_paths()) {
    answers[path] = run.at("metadata").value(path.substr(path.rfind('/') + 1), "");
  }
  for (const auto& source : metadata_sources(answers)) sources.push_back(source);
  sources.push_back({"labels", facts_from_labels(run.at("node_labels").get<KeyValues>())});
  return sources;
}

TEST_CASE("tpu: every recorded run of Google's driver is reproduced") {
  std::ifstream file(TEST_DATA "/tpu-recorded.json");
  const auto runs = json::parse(file);
  REQUIRE(runs.size() == 15);
  for (const auto& run : runs) {
    INFO(run.at("name"));
    const auto& expected = run.at("expect");
    const auto hardware = recorded_hardware(run.at("chips"));
    const auto machine = machine_of(hardware, recorded_sources(run));
    const auto& slice = machine.slice;
    json devices;
    for (const auto& slot : machine.slots) {
      devices[slot.chip->node_name()] = {{"accelerator", slice.accelerator.name},
                                         {"brand", "Google"},
                                         {"chipCount", slice.chip_count},
                                         {"index", slot.index},
                                         {"topology", slice.topology},
                                         {"tpuGen", slice.accelerator.generation}};
    }
    CHECK(devices.dump() == expected.at("devices").dump());

    std::vector<int> all(slice.chip_count);
    std::iota(all.begin(), all.end(), 0);
    const auto edits = plan_edits(claim_of(machine, {{"all", all}}), machine, hardware, {});
    auto variables = expected.at("env").get<Variables>();
    // The agent adds these two for every backend.
    variables.erase("KUBERNETES_NODE_NAME");
    variables.erase("DRA_RESOURCE_DRIVER_NAME");
    CHECK(edits.requests.at("all").variables == variables);
    CHECK(edits.requests.at("all").logs.value().path ==
          expected.at("container_mounts").at(0).get<std::string>());
    std::set<std::string> nodes;
    for (const auto& device : edits.devices) nodes.insert(device.nodes.begin(), device.nodes.end());
    CHECK(nodes == expected.at("device_nodes").get<std::set<std::string>>());
  }
}

TEST_CASE("tpu: the hardware tells what no source does") {
  struct Case {
    const char* generation;
    int count;
    const char *type, *topology;
  };
  for (const auto& row : {Case{"v2", 4, "v2-8", "2x2"},
                          {"v3", 4, "v3-8", "2x2"},
                          {"v4", 4, "v4-8", "2x2"},
                          {"v4lite", 4, "v4lite-4", "2x2"},
                          {"tpu8i", 4, "tpu8i-8", "2x2x1"},
                          {"v5litepod", 1, "v5litepod-1", "1x1"},
                          {"v5p", 4, "v5p-8", "2x2x1"},
                          {"v6e", 2, "v6e-2", "1x2"},
                          {"v6e", 8, "v6e-8", "2x4"},
                          {"tpu7x", 4, "tpu7x-8", "2x2x1"}}) {
    const auto hardware = host_of(row.generation, row.count);
    for (const auto& text : {std::string(), fmt::format("ACCELERATOR_TYPE: '{}'", row.type)}) {
      const auto variables = variables_of(hardware, {tpu_env(text)});
      CHECK(variables.at("TPU_ACCELERATOR_TYPE") == row.type);
      CHECK(variables.at("TPU_TOPOLOGY") == row.topology);
    }
  }
  CHECK_THROWS_WITH(machine_of(bare_nodes({0})), mentions("set accelerator"));
}

TEST_CASE("tpu: a type of several hosts is never taken for one") {
  const auto topology = [](const char* generation, const std::string& text) {
    return machine_of(host_of(generation, 4), {tpu_env(text)}).slice.topology;
  };
  CHECK(topology("v6e", "ACCELERATOR_TYPE: v6e-32") == "4x8");
  CHECK(topology("v5p", "ACCELERATOR_TYPE: v5p-64") == "2x4x4");
  CHECK(topology("v5p", "ACCELERATOR_TYPE: v5p-512").empty());
  CHECK(topology("v5p", "TYPE: v5p-512\nCHIPS_PER_HOST_BOUNDS: 2,2,1\nHOST_BOUNDS: 2,4,8") ==
        "4x8x8");
  const Source two_workers{"the server", Facts{.worker_hostnames = "10.0.0.1,10.0.0.2"}};
  CHECK(machine_of(host_of("v6e", 4), {two_workers}).slice.topology == "2x4");
  const auto v3 = variables_of(host_of("v3", 4), {tpu_env("TYPE: v3-32\nTOPOLOGY: 4x4")});
  CHECK(v3.at("TPU_HOST_BOUNDS") == "2,2,1");
  CHECK_FALSE(v3.contains("TPU_WORKER_ID"));
}

TEST_CASE("tpu: only sources that agree fill gaps") {
  const auto hardware = host_of("v6e", 4);
  const auto flag = settings({.accelerator = "tpu-v6e-slice"});
  CHECK(machine_of(hardware, {flag, tpu_env("TYPE: v6e\nTOPOLOGY: 4x4")}).slice.topology == "4x4");
  CHECK(machine_of(hardware, {flag, tpu_env("TYPE: v4\nTOPOLOGY: 4x4x4")}).slice.topology == "2x2");
  CHECK(machine_of(hardware, {settings({.topology = "4x8"})}).slice.topology == "4x8");

  const auto overruled =
      merge({settings({.topology = "4x8"}), tpu_env("TYPE: v6e\nTOPOLOGY: 4x4")});
  CHECK(overruled.topology.value == "4x4");
  CHECK_THAT(overruled.notes.at(0), mentions("ignoring the settings"));
}

TEST_CASE("tpu: a silent source leaves the topology open") {
  const Source silent{"the server", std::nullopt};
  const auto machine = machine_of(host_of("v6e", 4), {silent});
  CHECK(machine.slice.topology.empty());
  CHECK_THAT(machine.slice.problems.at(0), mentions("the server"));
  CHECK_FALSE(is_divisible(machine.slice));
  CHECK(host_variables(machine, "").empty());

  CHECK(machine_of(host_of("v6e", 4), {silent, tpu_env("TOPOLOGY: 4x4")}).slice.topology == "4x4");
  CHECK(machine_of(host_of("v6e", 4), {tpu_env("TYPE: v6e-4"), silent}).slice.topology == "2x2");
  CHECK(machine_of(host_of("v6e", 8), {silent}).slice.topology == "2x4");
}

TEST_CASE("tpu: another source is needed only while something is unknown") {
  const auto needs_more = [](const Facts& facts) {
    return leaves_unknowns(merge({settings(facts)}));
  };
  CHECK_FALSE(needs_more({"tpu-v6e-slice", "4", "2x2"}));
  CHECK(needs_more({"tpu-v6e-slice", "4", ""}));
  CHECK(needs_more({"tpu-v6e-slice", "4", "4x4"}));
}

TEST_CASE("tpu: what cannot be true is refused, naming its source") {
  for (const Facts& facts : {Facts{.accelerator = "tpu-v4-podslice"},
                             {.accelerator = "tpu9x"},
                             {.accelerator = "v6e-4"},
                             {.chip_count = "8"},
                             {.chip_count = "2"},
                             {.chip_count = "four"},
                             {.topology = "3x3"},
                             {.topology = "6x6"},
                             {.topology = "1x1"},
                             {.topology = "0x4"},
                             {.topology = "32x32"},
                             {.topology = "2x2x2"},
                             {.topology = "4"},
                             {.topology = "99999999999x2"}}) {
    INFO(facts.accelerator << facts.chip_count << facts.topology);
    CHECK_THROWS_WITH(machine_of(host_of("v6e", 4), {settings(facts)}), mentions("the settings"));
  }
  CHECK_THROWS(machine_of(host_of("v5p", 4), {settings({.topology = "2x2x3"})}));
  CHECK_NOTHROW(machine_of(host_of("v5p", 4), {settings({.topology = "4x12x20"})}));
}

TEST_CASE("tpu: rules that no recorded run shows") {
  const auto of = [](const char* generation, const Facts& facts) {
    return variables_of(host_of(generation, 4), {settings(facts)});
  };
  CHECK(of("v6e", {.topology = "8x16"}).at("WRAP") == "false,true,false");
  CHECK_THROWS_WITH(of("v4", {.accelerator = "tpu-v4-lite-device"}), mentions("contradicts"));
  CHECK_FALSE(of("v5lite", {.accelerator = "tpu-v5-lite-device"}).contains("HOST_BOUNDS"));
  CHECK_FALSE(of("v5p", {.topology = "2x4x4"}).contains("ENABLE_ICI_RESILIENCY"));
  CHECK(of("v5p", {.topology = "4x4x4", .ici_resiliency = "False"}).at("ENABLE_ICI_RESILIENCY") ==
        "false");
  CHECK(variables_of(bare_nodes({0}), {settings({"tpu9x"})}).at("TPU_ACCELERATOR_TYPE") ==
        "tpu9x-2");
}

TEST_CASE("tpu: a worker's id and peers are passed on together or not at all") {
  const auto with = [](const std::string& id, const std::string& hostnames) {
    return machine_of(host_of("v6e", 4), {tpu_env("TOPOLOGY: 2x4\nWORKER_ID: " + id),
                                          {"the server", Facts{.worker_hostnames = hostnames}}});
  };
  const auto variables = host_variables(with("1", "10.0.0.1,10.0.0.2"), "");
  CHECK(variables.at("TPU_WORKER_ID") == "1");
  CHECK(variables.at("TPU_WORKER_HOSTNAMES") == "10.0.0.1,10.0.0.2");
  CHECK_FALSE(with("1", "").slice.worker);
  CHECK_FALSE(with("", "10.0.0.1,10.0.0.2").slice.worker);
  CHECK_THAT(with("2", "10.0.0.1,10.0.0.2").slice.problems.at(0), mentions("worker id"));
}

TEST_CASE("tpu: matching on pair or quad selects exactly the usable sets") {
  const auto machine = machine_of(host_of("v6e", 8));
  int usable = 0;
  for (unsigned bits = 1; bits < 256; ++bits) {
    std::vector<int> set;
    std::set<std::optional<int>> pairs, quads;
    for (int index = 0; index < 8; ++index) {
      if ((bits >> index & 1U) == 0) continue;
      set.push_back(index);
      pairs.insert(run_of(machine, index, 2));
      quads.insert(run_of(machine, index, 4));
    }
    const bool selectable = set.size() == 1 || set.size() == 8 ||
                            (set.size() == 2 && pairs.size() == 1) ||
                            (set.size() == 4 && quads.size() == 1);
    CHECK(selectable == !why_unusable(machine, set));
    usable += selectable ? 1 : 0;
  }
  CHECK(usable == 8 + 4 + 2 + 1);
}

TEST_CASE("tpu: edits are per request") {
  const auto hardware = host_of("v6e", 8);
  const auto machine = machine_of(hardware);
  EditContext context{.log_dir = "/logs/uid-1"};
  const auto plan = [&](const Claim& claim) {
    return plan_edits(claim, machine, hardware, context);
  };

  SECTION("each has the type and topology of the host, and bounds of its own") {
    const auto edits = plan(claim_of(machine, {{"a", {0, 1, 2, 3}}, {"b", {7, 6}}}));
    const auto& pair = edits.requests.at("b");
    CHECK(edits.requests.at("a").variables.at("TPU_CHIPS_PER_HOST_BOUNDS") == "2,2,1");
    CHECK(pair.variables.at("TPU_TOPOLOGY") == "2x4");
    CHECK(pair.variables.at("TPU_ACCELERATOR_TYPE") == "v6e-8");
    CHECK(pair.variables.at("TPU_CHIPS_PER_HOST_BOUNDS") == "1,2,1");
    CHECK(pair.variables.at("TPU_HOST_BOUNDS") == "1,1,1");
    CHECK(pair.logs.value().host_path == "/logs/uid-1");
    CHECK(edits.devices.at(4).variables == Variables{{"TPU_DEVICE_7_RESOURCE_CLAIM", "uid-1"}});
  }
  SECTION("an unaligned set is refused, except to admin access and to an adopted claim") {
    auto claim = claim_of(machine, {{"a", {1, 2}}});
    CHECK_THROWS_WITH(plan(claim), mentions("{1,2}") && mentions("{0,1} {2,3}"));
    auto admin = claim;
    for (auto& device : admin.devices) device.admin = true;
    CHECK(plan(admin).requests.at("a").logs.value().type == "tmpfs");
    context.adopted = true;
    CHECK(plan(claim).requests.at("a").variables.at("TPU_CHIPS_PER_HOST_BOUNDS") == "2,4,1");
  }
  SECTION("standalone is never prepared, so it gets no log directory, nor advice about claims") {
    auto claim = claim_of(machine, {{"a", {2, 3}}});
    claim.mode = Mode::standalone;
    CHECK_FALSE(plan(claim).requests.at("a").logs);
    claim.devices.push_back(claim_of(machine, {{"a", {4}}}).devices.at(0));
    CHECK_THROWS_WITH(plan(claim), mentions("a pair or quad") && !mentions("request"));
  }
  SECTION("metrics ports are one for each node, if they are wanted") {
    const auto claim = claim_of(machine, {{"a", {2, 3}}});
    CHECK_FALSE(plan(claim).requests.at("a").variables.contains("TPU_RUNTIME_METRICS_PORTS"));
    context.metrics_port = 8431;
    CHECK(plan(claim).requests.at("a").variables.at("TPU_RUNTIME_METRICS_PORTS") == "8431,8432");
  }
  SECTION("parameters turn variables off and on") {
    auto claim = claim_of(machine, {{"a", {5}}});
    claim.devices.at(0).parameters = {{"omit_env", "TPU_WORKER_*,WRAP,TPU_DEVICE_*"},
                                      {"visible_chips", "true"}};
    const auto edits = plan(claim);
    const auto& variables = edits.requests.at("a").variables;
    CHECK_FALSE(variables.contains("TPU_WORKER_HOSTNAMES"));
    CHECK_FALSE(variables.contains("WRAP"));
    CHECK(variables.contains("TPU_TOPOLOGY_WRAP"));
    CHECK(variables.at("TPU_VISIBLE_CHIPS") == "5");
    CHECK(edits.devices.at(0).variables.empty());
  }
  SECTION("nodes come from the hardware as it is now") {
    const auto claim = claim_of(machine, {{"a", {0}}});
    CHECK(plan_edits(claim, machine, host_of("v6e", 8, 20), {}).devices.at(0).nodes.at(0) ==
          "/dev/vfio/20");
    CHECK_THROWS_WITH(plan_edits(claim, machine, without_chip(hardware, 0), {}),
                      mentions("no device node"));
  }
}

TEST_CASE("tpu: one host of several is all or nothing") {
  const auto machine = machine_of(host_of("v6e", 4), {settings({.topology = "4x4"})});
  CHECK_FALSE(run_of(machine, 0, 2));
  CHECK_THAT(why_unusable(machine, {0}).value(), mentions("all 4 chips"));
  CHECK_FALSE(why_unusable(machine, {3, 2, 1, 0}));
}

TEST_CASE("tpu: TPU7x chips are two functions, ranked by NUMA node") {
  auto hardware = host_of("tpu7x", 4);
  for (auto& chip : hardware.chips) chip.numa_node = 1 - *chip.numa_node;
  const auto machine = machine_of(hardware, {settings({.topology = "4x4x4"})});
  const auto edits = plan_edits(claim_of(machine, {{"a", {0, 1}}}), machine, hardware, {});
  CHECK(edits.devices.at(0).nodes ==
        std::vector<std::string>{"/dev/vfio/4", "/dev/vfio/5", "/dev/vfio/vfio"});
  const auto& variables = edits.requests.at("a").variables;
  CHECK(variables.at("TPU_ACCELERATOR_TYPE") == "tpu7x-128");
  CHECK(variables.at("TPU_HOST_BOUNDS") == "4,2,4");
  CHECK(variables.at("WORKLOAD_NIC_PREFERRED_NUMA") == "0");
  CHECK(variables_of(hardware).at("WORKLOAD_NIC_PREFERRED_NUMA") == "0,1");
  CHECK(variables.at("ENABLE_ICI_RESILIENCY") == "true");
  CHECK(variables_of(hardware).at("TPU_WORKER_HOSTNAMES") == "localhost");

  hardware.chips.at(3).numa_node = 1;
  CHECK(why_unusable(machine_of(hardware), {0, 1}));
  CHECK_FALSE(why_unusable(machine_of(hardware), {2, 3}));
}

}  // namespace
}  // namespace polydra::tpu::testing
