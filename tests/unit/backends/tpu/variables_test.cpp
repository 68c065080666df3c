// What a container with part of a host, a sub-slice or a dynamic slice is told.
#include "tpu/rules/variables.hpp"

#include "tpu/rules/metadata.hpp"
#include "tpu/rules/persisted_state.hpp"
#include "unit/backends/tpu/fixtures.hpp"
#include "unit/catch.hpp"

namespace polydra::tpu::testing {
namespace {

Variables told(const Hardware& hardware, const std::vector<Source>& sources,
               const std::vector<int>& indexes, const KeyValues& parameters = {},
               Mode mode = Mode::dra) {
  const auto machine = machine_of(hardware, sources);
  auto claim = claim_of(machine, {{"a", indexes}});
  claim.mode = mode;
  for (auto& device : claim.devices) device.parameters = parameters;
  return plan_edits(claim, machine, hardware, {}).requests.at("a").variables;
}

/// The type, the topology, the bounds of chips and of hosts, and the worker id.
std::string summary(const Variables& variables) {
  std::string text;
  for (const std::string name :
       {"ACCELERATOR_TYPE", "TOPOLOGY", "CHIPS_PER_HOST_BOUNDS", "HOST_BOUNDS", "WORKER_ID"}) {
    const auto found = variables.find("TPU_" + name);
    text.append(text.empty() ? "" : " ").append(found != variables.end() ? found->second : "-");
  }
  return text;
}

Source worker_1_of_4x4() {
  return {"the server", Facts{.topology = "4x4", .worker_id = "1", .worker_hostnames = "a,b,c,d"}};
}

Source dynamic_node(const std::string& topology = "") {
  return {"the labels", Facts{.topology = topology, .topology_mode = provision_only}};
}

TEST_CASE("tpu: part of a single host stands alone, unless a TPU7x pod joins it to others") {
  const KeyValues own_ids{{"omit_env", "TPU_WORKER_*"}};
  const auto tpu7x = host_of("tpu7x", 4);
  CHECK(summary(told(host_of("v3", 4), {}, {1})) == "v3-8 2x2 1,1,1 1,1,1 0");
  CHECK(summary(told(host_of("v5p", 4), {}, {2, 3})) == "v5p-8 2x2x1 1,2,1 1,1,1 0");
  CHECK(summary(told(host_of("v6e", 8), {}, {2, 3}, own_ids)) == "v6e-8 2x4 1,2,1 1,1,1 -");
  CHECK(summary(told(tpu7x, {}, {2, 3})) == "tpu7x-8 2x2x1 1,2,1 1,1,1 0");
  CHECK(summary(told(tpu7x, {}, {2, 3}, own_ids)) == "tpu7x-8 2x2x1 1,2,1 2,1,1 -");
  CHECK(summary(told(tpu7x, {}, {3}, {}, Mode::device_plugin)) == "tpu7x-8 2x2x1 1,1,1 2,2,1 -");
  CHECK(summary(told(tpu7x, {}, {0, 1, 2, 3}, {}, Mode::device_plugin)) ==
        "tpu7x-8 2x2x1 2,2,1 1,1,1 0");
}

TEST_CASE("tpu: only a single chip that stands alone gets the bounds of a process") {
  const auto v6e = host_of("v6e", 8);
  CHECK(told(v6e, {}, {5}).at("TPU_PROCESS_BOUNDS") == "1,1,1");
  CHECK(told(v6e, {}, {5}).at("TPU_CHIPS_PER_PROCESS_BOUNDS") == "1,1,1");
  for (const auto& variables :
       {told(v6e, {}, {4, 5}), told(v6e, {}, {5}, {{"omit_env", "TPU_HOST_BOUNDS"}}),
        told(v6e, {}, {5}, {{"slice_topology", "2x2"}}), told(host_of("v6e", 1), {}, {0}),
        told(host_of("tpu7x", 4), {}, {0})}) {
    CHECK_FALSE(variables.contains("TPU_PROCESS_BOUNDS"));
  }
}

TEST_CASE("tpu: visible_chips names the nodes of part of a host, where a chip has one") {
  const KeyValues visible{{"visible_chips", "true"}};
  const auto pair = told(host_of("v6e", 4, 8), {}, {3, 2}, visible);
  CHECK(pair.at("TPU_VISIBLE_CHIPS") == "2,3");
  CHECK(pair.at("TPU_VISIBLE_DEVICE_PATHS") == "/dev/vfio/10,/dev/vfio/11");
  for (const auto& variables : {told(host_of("v6e", 2), {}, {0, 1}, visible),
                                told(host_of("tpu7x", 4), {}, {0, 1}, visible)}) {
    CHECK(variables.at("TPU_VISIBLE_CHIPS") == "0,1");
    CHECK_FALSE(variables.contains("TPU_VISIBLE_DEVICE_PATHS"));
  }
}

TEST_CASE("tpu: a sub-slice has its own shape, and not the platform's worker id") {
  const auto with = [](const std::string& topology) {
    return told(host_of("v6e", 4), {worker_1_of_4x4()}, {0, 1, 2, 3},
                {{"slice_topology", topology}});
  };
  CHECK(summary(with("2x4")) == "v6e-8 2x4 2,2,1 1,2,1 -");
  CHECK(summary(with("2x2")) == "v6e-4 2x2 2,2,1 1,1,1 0");
  CHECK(summary(with("4x4")) == "v6e-16 4x4 2,2,1 2,2,1 1");
  CHECK(with("from-pod") == Variables{{"ALT", "false"},
                                      {"CHIPS_PER_HOST_BOUNDS", "2,2,1"},
                                      {"TPU_CHIPS_PER_HOST_BOUNDS", "2,2,1"},
                                      {"TPU_SKIP_MDS_QUERY", "true"},
                                      {"TPU_TOPOLOGY_ALT", "false"}});
  for (const auto& refusal : KeyValues{{"big", "is not of the form"},
                                       {"2x3", "cannot exist"},
                                       {"2x2x2", "has two axes"},
                                       {"2x8", "does not fit in this host's 4x4 slice"},
                                       {"1x1", "requests of 4 chips"}}) {
    CHECK_THROWS_WITH(with(refusal.first), mentions("request \"a\"") && mentions(refusal.second));
  }
}

TEST_CASE("tpu: a sub-slice of a cube has no rings") {
  const auto variables = told(host_of("tpu7x", 4), {settings({.topology = "4x4x4"})}, {0, 1},
                              {{"slice_topology", "2x2x4"}});
  CHECK(summary(variables) == "tpu7x-32 2x2x4 1,2,1 2,1,4 -");
  CHECK(variables.at("TPU_TOPOLOGY_WRAP") == "false,false,false");
  CHECK_FALSE(variables.contains("ENABLE_ICI_RESILIENCY"));
}

TEST_CASE("tpu: a host of dynamic slices is neither a slice of its own nor its node pool") {
  const auto hardware = host_of("tpu7x", 4);
  for (const auto& sources :
       {std::vector{dynamic_node()}, std::vector{dynamic_node("4x4x4")},
        std::vector{tpu_env("TYPE: tpu7x-128\nTOPOLOGY: 4x4x4"), dynamic_node("4x4x8")}}) {
    CHECK(machine_of(hardware, sources).slice.problems.empty());
    const auto left = told(hardware, sources, {0, 1, 2, 3});
    CHECK(summary(left) == "- - 2,2,1 - -");
    CHECK(left.at("TPU_SKIP_MDS_QUERY") == "true");
    CHECK_FALSE(left.contains("ENABLE_ICI_RESILIENCY"));
    const auto stated = told(hardware, sources, {2, 3}, {{"slice_topology", "4x4x20"}});
    CHECK(summary(stated) == "tpu7x-640 4x4x20 1,2,1 4,2,20 -");
    CHECK(stated.at("TPU_TOPOLOGY_WRAP") == "true,true,true");
  }
  CHECK(told(hardware, {dynamic_node(), settings({.ici_resiliency = "false"})}, {0})
            .at("ENABLE_ICI_RESILIENCY") == "false");
  CHECK_THROWS_WITH(told(host_of("v6e", 4), {dynamic_node()}, {0}), mentions("a dynamic slice"));
  const Source operators{settings_source, Facts{.topology = "4x4x8"}};
  CHECK(machine_of(hardware, {operators, dynamic_node()}).slice.topology == "4x4x8");
}

TEST_CASE("tpu: partitions within the node pool become labels") {
  const auto ids = [](const std::string& body) {
    return find_partition_ids({{"instance/attributes/accelerator_topology_id", body}}).value();
  };
  CHECK(partition_labels(machine_of(host_of("v6e", 4), {worker_1_of_4x4()}).slice,
                         ids(R"({"2x4":"a","4x4":"b","4x8":"c","2x2x2":"d","junk":"e"})")) ==
        KeyValues{{"cloud.google.com/gke-tpu-slice-2x4-id", "a"},
                  {"cloud.google.com/gke-tpu-slice-4x4-id", "b"}});
  CHECK(partition_labels(machine_of(host_of("tpu7x", 4), {dynamic_node()}).slice,
                         ids(R"({"4x4x4":"a"})")) ==
        KeyValues{{"cloud.google.com/gke-tpu-partition-4x4x4-id", "a"}});
  CHECK_FALSE(find_partition_ids({}));
  CHECK(ids("").empty());
  for (const char* body : {"<html>", R"(["a"])", R"({"2x4":1})"}) {
    CHECK_THROWS_WITH(ids(body), mentions("not a JSON object of strings"));
  }
}

TEST_CASE("tpu: the topology mode and the partitions are stored") {
  const PersistedState state{.answers = {{"labels", dynamic_node().facts.value()}},
                             .partition_ids = {{"4x4x4", "a"}}};
  CHECK(parse_state(to_text(state)) == state);
}

}  // namespace
}  // namespace polydra::tpu::testing
