#include "controller/kubectl/fleet/device_output.hpp"
#include "controller/kubectl/fleet/reading.hpp"
#include "unit/controller/fleet/cluster.hpp"

namespace polydra::controller::kubectl::fleet {
namespace {

using Texts = std::vector<std::string>;

Survey survey_of(TestCluster& cluster) {
  return {"", cluster.pools(), true, cluster.parsed_nodes()};
}

/// With single spaces between the cells.
Texts rows_of(const Survey& survey, bool all = false) {
  Texts rows;
  for (const auto& line :
       core::split(devices_table(list_devices(survey).devices, all, 420).text, '\n')) {
    CHECK(line.size() <= 120);
    auto words = core::split(line, ' ');
    std::erase(words, "");
    if (line.starts_with(' ')) {
      if (rows.back().ends_with(" below")) rows.back().resize(rows.back().size() - 6);
      rows.back() += " " + join(words, " ");
    } else if (!words.empty() && words[0] != "NODE") {
      rows.push_back(join(words, " "));
    }
  }
  return rows;
}

std::string devices_json(const std::vector<Device>& devices) {
  std::string text;
  write_devices_json(devices, [&](std::string_view piece) { text += piece; });
  return text;
}

void add_agent(Survey& survey, const std::string& node, const std::string& mode,
               const std::string& problem = "") {
  survey.agents[node] = {{"polydra", "agent-" + node}, node, mode, problem};
}

Texts asked_of(const Survey& survey) {
  Texts nodes;
  for (const auto& agent : agents_to_ask(survey)) nodes.push_back(agent.node);
  return nodes;
}

// As release 0.1.0 prints it, and then with today's further fields.
constexpr const char* agent_output = R"([
  {"backend": "acme", "driver": "acme.io", "name": "c0", "model": "x1", "kind": "primary",
   "pci_address": "0000:17:00.0", "numa_node": null, "present": true, "excluded": false,
   "health": "unhealthy", "reason": "no heartbeat", "attributes": {}, "readings": [],
   "holders": [{"namespace": "team", "pod": "a", "container": "main", "claim": "", "via": "c0-0"},
               {"namespace": "team", "pod": "a", "container": "side", "claim": "", "via": "c0-0"}]},
  {"backend": "acme", "driver": "acme.io", "name": "c0-0", "model": "x1", "kind": "secondary",
   "pci_address": "0000:17:00.0", "health": "unhealthy", "reason": "no heartbeat", "holders": []},
  {"backend": "acme", "driver": "acme.io", "name": "c1", "model": "x1", "kind": "primary",
   "pci_address": "0000:43:00.0", "excluded": true, "health": "healthy", "reason": "", "chips": [],
   "since": "1970-01-01T00:02:00Z", "holders": [],
   "cordon": {"device": "c1", "by": "ana", "reason": "", "time": "1970-01-01T00:01:00Z",
              "automatic": false}}
])";

TEST_CASE("a dead card is one row that names the pods on its partitions") {
  TestCluster cluster;
  cluster.chips("n1", 2, true).put_out("n1", "c0", "unhealthy").put_out("n1", "c0", "cordoned");
  cluster.hold("n1", {"c0-0"}, "a")
      .hold("n1", {"c0-1"}, "b")
      .hold("n1", {"c1"}, "c", "{adminAccess: true}");
  cluster.state("n1", "c1-1").cordon = {"c1-1", "bo", "", 60};
  CHECK(rows_of(survey_of(cluster)) ==
        Texts{"n1 c0 x1 unhealthy 5m team/a,team/b no heartbeat; cordoned by ana at "
              "1970-01-01T00:01:00Z: RMA 4711",
              "n1 c1 x1 healthy - team/c(admin) -",
              "n1 c1-1 x1 healthy - - cordoned by bo at 1970-01-01T00:01:00Z"});
  CHECK(rows_of(survey_of(cluster), true).size() == 6);

  auto json = Json::parse(devices_json(list_devices(survey_of(cluster)).devices));
  CHECK(json[0]["pods"] == Json::array({"team/a", "team/b"}));
  CHECK(json[0]["holders"][1]["via"] == "c0-1");
  CHECK(json[1]["chips"] == Json::array({"c0"}));
  CHECK(devices_json({}) == "[]\n");
}

TEST_CASE("the JSON has every field, whatever its text holds") {
  const std::string odd = "a \"b\" \\ \n \u00e9";
  const Device device{{odd,
                       odd,
                       odd,
                       odd,
                       60,
                       true,
                       {odd, odd},
                       true,
                       core::Cordon{odd, odd, odd, 60, true},
                       core::Withheld::in_use},
                      odd,
                      odd,
                      Source::agent,
                      {{odd, odd, odd, odd, true}},
                      {{{odd, odd, odd}, odd}},
                      odd,
                      {{"id", core::MaintenanceAction::reset, odd, odd, odd, 60}}};
  const auto* time = "1970-01-01T00:01:00Z";
  const Json expected{
      {"node", odd},
      {"name", odd},
      {"driver", odd},
      {"model", odd},
      {"kind", "secondary"},
      {"chips", Json::array({odd, odd})},
      {"health", odd},
      {"reason", odd},
      {"since", time},
      {"cordon",
       {{"device", odd}, {"by", odd}, {"reason", odd}, {"time", time}, {"automatic", true}}},
      {"excluded", true},
      {"withheld", "in-use"},
      {"taints", {{{"key", odd}, {"value", odd}, {"effect", odd}, {"rule", odd}}}},
      {"pods", Json::array({odd + "/" + odd})},
      {"holders",
       {{{"namespace", odd}, {"pod", odd}, {"claim", odd}, {"via", odd}, {"admin", true}}}},
      {"requests", {{{"action", "reset"}, {"by", odd}, {"reason", odd}, {"time", time}}}},
      {"stale", odd},
      {"source", "agent"}};
  CHECK(Json::parse(devices_json(std::vector(100, device))) == Json(100, expected));
}

TEST_CASE("the table fits 120 columns with long names and many pods") {
  const std::string name(63, 'n');
  TestCluster cluster;
  cluster.chips(name, 1).put_out(name, "c0", "cordoned");
  cluster.state(name, "c0").model = "a-model-with-a-long-name";
  for (int pod = 0; pod < 16; ++pod) cluster.hold(name, {"c0"}, fmt::format("notebook-{}", pod));
  check_words(rows_of(survey_of(cluster)).at(0), {"16 pods", "team/notebook-15", "RMA 4711"});
}

TEST_CASE("only a pool's newest generation counts, and replicas count as their device") {
  TestCluster cluster;
  cluster.chips("n1", 2).chips("n0", 4).withhold("n1", "c1", core::Withheld::no_taints);
  cluster.slices["n0"]["spec"].update(yaml("{nodeName: n1, pool: {name: n1, generation: 1}}"));
  auto replica = cluster.device("n1", "c0");
  replica["attributes"]["polydra.dev/device"]["string"] = "c0";
  cluster.slices["n1"]["spec"]["devices"].clear();
  for (const auto* name : {"c0-replica-0", "c0-replica-1"}) {
    replica["name"] = name;
    cluster.slices["n1"]["spec"]["devices"].push_back(replica);
  }
  cluster.hold("n1", {"c0-replica-0", "c0-replica-1"}, "a").hold("n1", {"c1-replica-1"}, "b");
  CHECK(rows_of(survey_of(cluster)) ==
        Texts{"n1 c0 x1 healthy - team/a -",
              "n1 c1 x1 healthy - team/b withheld with another chip of its board"});
}

TEST_CASE("a taint rule is shown on the devices that it touches") {
  struct Case {
    const char* selector;
    Texts rows;
    const char* note = "";
  };
  const std::string clean = "n1 c0 x1 healthy - - -";
  const std::string tainted = "n1 c0 x1 healthy - - tainted broken:NoSchedule by the rule rule-0";
  for (const auto& [selector, rows, note] : std::vector<Case>{
           {"{pool: n1, device: c0}", {tainted + ", which misses 2 devices overlapping it"}},
           {"{deviceClassName: chip}", {tainted + ", which misses 2 devices overlapping it"}},
           {"{selectors: [{cel: {expression: \"device.attributes['acme.io'].index == 0\"}}]}",
            {tainted}},
           {"{device: c0-1}",
            {clean, "n1 c0-1 x1 healthy - - tainted broken:NoSchedule by the rule rule-0"}},
           {"{pool: n2}", {clean}},
           {"{driver: other.io}", {clean}},
           {"{deviceClassName: gone}", {clean}, "there is no DeviceClass gone"},
           {"{selectors: [{cel: {expression: \"device.attributes['acme.io'].rack == 0\"}}]}",
            {clean},
            "no such key"},
       }) {
    INFO(selector);
    TestCluster cluster;
    CHECK(rows_of(survey_of(cluster.chips("n1", 1, true).rule(selector))) == rows);
    CHECK(cluster.rule_notes.empty() == (*note == '\0'));
    check_words(join(cluster.rule_notes), {note});
  }
}

TEST_CASE("only the attributes that selectors can read are parsed") {
  const auto kept = [](const std::string& expression) {
    DeviceFields fields;
    fields.add({cel::Selector(expression)});
    const auto device = core::parse_filtered_json(
        R"({"devices": [{"attributes": {"a": 1, "d.io/b": 1, "c": 1}, "capacity": {"m": 1}}]})",
        {fields.text()}, "a slice")["devices"][0];
    std::string names = device.contains("capacity") ? "capacity " : "";
    for (const auto& entry : members_of(device, "attributes")) names += entry.first + " ";
    return names;
  };
  CHECK(kept("device.driver == 'd.io'").empty());
  CHECK(kept("device.attributes['d.io'].a == 1 || has(device.attributes['d.io'].b)") ==
        "a d.io/b ");
  CHECK(kept("device.capacity['d.io'].?m.hasValue()") == "capacity ");
  CHECK(kept("device.attributes['d.io']['} a {'] == 1").empty());
  for (const auto* whole :
       {"cel.bind(x, device.attributes['d.io'], x.a == 1)",
        "device.attributes[device.driver].a == 1", "'a' in device.attributes['d.io']",
        "[device].all(x, x.attributes['d.io'].a == 1)"})
    CHECK(kept(whole) == "capacity a c d.io/b ");
}

TEST_CASE("agents are asked only where the API knows too little and there are accelerators") {
  TestCluster cluster;
  cluster.chips("current", 1)
      .chips("older", 1)
      .plugin("plugin", "furiosa.ai/rngd-2core.12gb", 4, 4);
  cluster.plugin("down", "google.com/tpu", 4, 4).plugin("leftover", "google.com/tpu", 0, 0);
  for (const auto* name : {"nic-1", "nic-2"}) cluster.plugin(name, "intel.com/sriov", 8, 8);
  for (const auto* name : {"own-1", "own-2"}) cluster.plugin(name, "acme.io/chip", 8, 8);
  cluster.node("bare");
  cluster.states["older"].clear();
  auto survey = survey_of(cluster);
  for (const auto* name : {"current", "older", "leftover"}) add_agent(survey, name, "dra");
  for (const auto* name : {"plugin", "nic-1", "nic-2", "own-1", "own-2", "bare"})
    add_agent(survey, name, "device-plugin");
  add_agent(survey, "down", "device-plugin", "CrashLoopBackOff");
  CHECK(asked_of(survey) == Texts{"older", "plugin", "own-1", "nic-1"});
  for (const auto& name : asked_of(survey)) survey.answers[name] = {};
  survey.answers["own-1"] = {parse_agent_devices(agent_output)};
  CHECK(asked_of(survey) == Texts{"own-2"});
  survey.named_node = "bare";
  CHECK(asked_of(survey) == Texts{"bare", "own-2"});
  CHECK(counted_nodes(survey) == Texts{"down"});
}

TEST_CASE("a device plugin's resources for GPUs are known, and the same vendors' NICs are not") {
  const TextMap drivers{{"nvidia.com/gpu", "gpu.nvidia.com"},
                        {"nvidia.com/gpu.shared", "gpu.nvidia.com"},
                        {"nvidia.com/mig-1g.10gb", "gpu.nvidia.com"},
                        {"amd.com/gpu", "gpu.amd.com"},
                        {"amd.com/cpx_nps4", "gpu.amd.com"},
                        {"nvidia.com/hostdev", ""},
                        {"amd.com/nic", ""}};
  for (const auto& one : drivers) CHECK(built_in_driver_of(one.first) == one.second);
}

TEST_CASE("an agent's own list stands in for the annotation") {
  TestCluster cluster;
  cluster.chips("older", 1)
      .hold("older", {"c0"}, "stranded")
      .plugin("plugin", "google.com/tpu", 2, 1);
  cluster.states["older"].clear();
  auto survey = survey_of(cluster);
  survey.answers["older"] = survey.answers["plugin"] = {parse_agent_devices(agent_output)};
  const std::string second =
      " c1 x1 healthy 5m - cordoned by ana at 1970-01-01T00:01:00Z; excluded";
  CHECK(rows_of(survey) == Texts{"older c0 x1 unhealthy - team/stranded no heartbeat",
                                 "older" + second, "plugin c0 x1 unhealthy - team/a no heartbeat",
                                 "plugin" + second});
  CHECK(list_devices(survey).notes.empty());
  CHECK_THROWS_AS(parse_agent_devices("{}"), Error);
}

TEST_CASE("without an agent, what the API knows is shown and called that") {
  TestCluster cluster;
  cluster.chips("older", 1)
      .put_out("older", "c0", "unhealthy")
      .plugin("plugin", "google.com/tpu", 4, 3);
  cluster.states["older"].clear();
  auto survey = survey_of(cluster);
  survey.answers["older"] = {.problem = "exec is forbidden"};
  survey.limit_users["plugin"] = {{{"team", "a"}, {{"google.com/tpu", 2}}},
                                  {{"team", "b"}, {{"x.io/nic", 1}}}};
  CHECK(rows_of(survey) ==
        Texts{"older c0 - unhealthy - - -",
              "plugin google.com/tpu - unhealthy - team/a the Node counts 3 of 4 as usable"});
  check_words(join(list_devices(survey).notes),
              {"older (exec is forbidden)", "only taints", "only the Node's counts"});
}

TEST_CASE("stale states and requests that no state shows are marked") {
  TestCluster cluster;
  cluster.chips("n1", 2).chips("n2", 1).chips("n10", 1).put_out("n1", "c1", "cordoned");
  cluster.node("n2")["status"]["conditions"][0]["status"] = "Unknown";
  for (const auto* device : {"acme.io/c0", "c1", "c9"}) {
    const core::MaintenanceRequest request{"id", core::MaintenanceAction::cordon, device, "bo", "",
                                           60};
    cluster.node("n1")["metadata"]["annotations"][core::annotation_key(request)] =
        core::annotation_value(request);
  }
  auto survey = survey_of(cluster);
  add_agent(survey, "n10", "dra", "CrashLoopBackOff");
  CHECK(rows_of(survey) ==
        Texts{"n1 c0 x1 healthy - - cordon requested by bo at 1970-01-01T00:01:00Z",
              "n1 c1 x1 healthy - - cordoned by ana at 1970-01-01T00:01:00Z: RMA 4711",
              "n2 c0 x1 healthy - - may be stale: the node is not Ready",
              "n10 c0 x1 healthy - - may be stale: the agent is not running"});
  check_words(join(list_devices(survey).notes),
              {"not Ready: n2", "n10 (CrashLoopBackOff)", "c9 of n1 (cordon requested"});
}

TEST_CASE("a node whose agent is down gets a note, although it has no slices") {
  TestCluster cluster;
  cluster.node("silent")["status"]["conditions"][0]["status"] = "Unknown";
  auto survey = survey_of(cluster);
  add_agent(survey, "without-chips", "dra");
  CHECK(list_devices(survey).notes.empty());
  add_agent(survey, "silent", "dra");
  add_agent(survey, "crashed", "dra", "CrashLoopBackOff");
  check_words(join(list_devices(survey).notes),
              {"missing from the list", "crashed (CrashLoopBackOff) and silent (the node is not"});
  for (int n = 0; n < 40; ++n) add_agent(survey, fmt::format("n{}", n), "device-plugin", "Error");
  check_words(list_devices(survey).notes.at(0), {"and 39 more"});
}

}  // namespace
}  // namespace polydra::controller::kubectl::fleet
