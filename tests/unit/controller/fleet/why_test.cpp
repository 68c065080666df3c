#include "controller/kubectl/why/explanation.hpp"
#include "unit/controller/fleet/cluster.hpp"

namespace polydra::controller::kubectl::why {
namespace {

using core::Withheld;
using fleet::yaml;
using Words = std::vector<std::string>;

/// A pending pod, by default with one claim, on a cluster whose node n1 has four chips.
struct Scene : fleet::TestCluster {
  Facts facts{{"team", "pod"}};

  Scene() {
    chips("n1", 4);
    facts.release = 34;
    facts.limit_users.emplace();
    facts.pod = yaml(
        "{metadata: {namespace: team, name: pod}, spec: {containers: [{name: main}], "
        "resourceClaims: [{name: own, resourceClaimName: claim}]}, status: {phase: Pending, "
        "conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable, message: no "
        "luck}]}}");
    ask("deviceClassName: chip");
  }

  Json& claim() { return facts.claims["claim"]; }
  Scene& wants(const std::string& devices) {
    claim() =
        yaml("{metadata: {namespace: team, name: claim}, spec: {devices: {" + devices + "}}}");
    return *this;
  }
  Scene& ask(const std::string& exactly, const std::string& more = "") {
    return wants("requests: [{name: r, exactly: {" + exactly + "}}], " + more);
  }
  Scene& select(const std::string& expression) {
    return ask("deviceClassName: chip, selectors: [{cel: {expression: \"" + expression + "\"}}]");
  }
  Scene& patch(const std::string& pod) {
    facts.pod.merge_patch(yaml(pod));
    return *this;
  }
  Scene& limit(const std::string& limits) {
    return patch("spec: {resourceClaims: null, containers: [{name: main, resources: {limits: {" +
                 limits + "}}}]}");
  }
  Scene& serve_limit() {
    classes.at("chip").spec["extendedResourceName"] = "acme.io/chip";
    return *this;
  }
  /// The claim's spec moves to a template, from which no claim has been made.
  Scene& from_template() {
    facts.templates["usual"]["spec"]["spec"] = claim()["spec"];
    return patch("spec: {resourceClaims: [{name: own, resourceClaimTemplateName: usual}]}");
  }
  Scene& quota(const std::string& key, int hard, int used) {
    facts.quotas.push_back(yaml(fmt::format(
        "{{metadata: {{name: team}}, status: {{hard: {{{0}: '{1}'}}, used: {{{0}: '{2}'}}}}}}", key,
        hard, used)));
    return *this;
  }
  /// The quota that docs/quotas.md has policies for. Each class has its limit and its usage.
  Scene& policed(const std::map<std::string, std::pair<int, int>>& by_class) {
    auto& one = facts.quotas.emplace_back(yaml("metadata: {name: devices}"));
    for (const auto& [name, numbers] : by_class) {
      const auto key = name + ".deviceclass.resource.k8s.io/devices";
      one["spec"]["hard"][key] = std::to_string(numbers.first);
      one["status"]["hard"][key] = std::to_string(numbers.first);
      one["status"]["used"][key] = std::to_string(numbers.second);
    }
    return *this;
  }
  Scene& allocate(const Words& names) {
    hold("n1", names, "first");
    claim()["status"] = claims.back()["status"];
    claim()["status"]["allocation"]["nodeSelector"] = yaml(
        "nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [n1]}]}]");
    return *this;
  }
  Scene& share() {
    for (auto& one : slices.at("n1")["spec"]["devices"]) {
      one["allowMultipleAllocations"] = true;
      one["capacity"]["memory"]["requestPolicy"] =
          yaml("{default: 4Gi, validRange: {min: 4Gi, step: 4Gi, max: 12Gi}}");
    }
    return *this;
  }
  Scene& only(int count, bool halves = false) {
    states.clear();
    chips("n1", count, halves);
    return *this;
  }

  Facts as_administrator() {
    auto all = facts;
    all.classes = classes;
    all.pools = pools(fleet::States::exceptional);
    all.samples = pools();
    all.nodes = parsed_nodes();
    return all;
  }
};

struct WhyCase {
  const char* name;
  std::function<void(Scene&)> arrange;
  /// Of all findings, in order.
  const char* causes;
  Words words{};
};

void check_explanation(const Facts& facts, const std::string& causes, const Words& words) {
  const auto explanation = explain(facts);
  Words found;
  for (const auto& finding : explanation.findings) found.push_back(finding.cause);
  INFO(explanation_text(explanation));
  CHECK(join(found, " ") == causes);
  fleet::check_words(explanation_text(explanation), words);
}

void check_cases(const std::vector<WhyCase>& cases) {
  for (const auto& one : cases) {
    INFO(one.name);
    Scene scene;
    one.arrange(scene);
    check_explanation(scene.as_administrator(), one.causes, one.words);
  }
}

constexpr const char* two_chips = "deviceClassName: chip, count: 2";
constexpr const char* all_chips = "deviceClassName: chip, allocationMode: All";
constexpr const char* same_pair = "constraints: [{matchAttribute: acme.io/pair}]";

TEST_CASE("why tells held devices from fragmented ones") {
  check_cases({
      {"free", [](Scene&) {}, "not-devices", {"free on n1", "The scheduler says: \"no luck\""}},
      {"held",
       [](Scene& s) { s.only(2).hold("n1", {"c0"}, "a").hold("n1", {"c1"}, "b"); },
       "exhausted",
       {"c0 and c1 are held by team/a and team/b"}},
      {"by a pod that cannot start",
       [](Scene& s) { s.only(1).hold("n1", {"c0"}, "a"), s.facts.unstarted_pods = {"team/a"}; },
       "exhausted",
       {"team/a (not started)", "why -n team a"}},
      {"admin access holds nothing",
       [](Scene& s) { s.only(1).hold("n1", {"c0"}, "a", "{adminAccess: true}"); }, "not-devices"},
      {"admin access needs nothing free",
       [](Scene& s) {
         s.only(1).ask("deviceClassName: chip, adminAccess: true").hold("n1", {"c0"}, "a");
       },
       "not-devices"},
      {"spread over nodes",
       [](Scene& s) {
         s.only(2).ask(two_chips).chips("n2", 2).hold("n1", {"c0"}, "a").hold("n2", {"c1"}, "b");
       },
       "fragmented",
       {"2 matching devices are free", "needs 2 on one node"}},
      {"one of each pair",
       [](Scene& s) {
         s.ask(two_chips, same_pair).hold("n1", {"c0", "c3"}, "a");
       },
       "fragmented",
       {"the same acme.io/pair", "c1 and c2 are free"}},
      {"a whole pair", [](Scene& s) { s.ask(two_chips, same_pair).hold("n1", {"c0"}, "a"); },
       "not-devices"},
      {"distinct",
       [](Scene& s) {
         s.ask(two_chips, "constraints: [{distinctAttribute: acme.io/pair}]")
             .hold("n1", {"c0", "c1"}, "a");
       },
       "fragmented",
       {"a different acme.io/pair"}},
      {"three of a pair", [](Scene& s) { s.ask("deviceClassName: chip, count: 3", same_pair); },
       "no-set"},
      {"half of each chip",
       [](Scene& s) {
         s.only(2, true).hold("n1", {"c0-0", "c1-1"}, "a");
       },
       "fragmented",
       {"overlapping c0-0 and c1-1, held by team/a"}},
      {"both halves",
       [](Scene& s) {
         s.only(1, true).hold("n1", {"c0-0", "c0-1"}, "a");
       },
       "exhausted"},
      {"the other half",
       [](Scene& s) { s.only(1, true).ask("deviceClassName: half").hold("n1", {"c0-0"}, "a"); },
       "not-devices"},
      {"a chip and its own half",
       [](Scene& s) {
         s.only(1, true).wants(
             "requests: [{name: a, exactly: {deviceClassName: chip}}, {name: b, exactly: "
             "{deviceClassName: half}}]");
       },
       "no-set"},
      {"more than a node has",
       [](Scene& s) { s.ask("deviceClassName: chip, count: 5"); },
       "too-few",
       {"needs 5 devices"}},
      {"two requests, as in v1beta1",
       [](Scene& s) {
         s.wants(
              "requests: [{name: a, deviceClassName: chip, count: 2}, {name: b, deviceClassName: "
              "chip, count: 2}]")
             .hold("n1", {"c0"}, "a");
       },
       "exhausted"},
      {"all, with one held", [](Scene& s) { s.ask(all_chips).hold("n1", {"c2"}, "a"); },
       "exhausted"},
      {"all of too many", [](Scene& s) { s.only(33).ask(all_chips); }, "no-set", {"32"}},
      {"two requests that are too many together",
       [](Scene& s) {
         s.only(40).wants(
             "requests: [{name: a, deviceClassName: chip, count: 20}, {name: b, deviceClassName: "
             "chip, count: 20}]");
       },
       "no-set",
       {"more than the 32"}},
      {"as many in two claims",
       [](Scene& s) {
         s.only(40)
             .serve_limit()
             .ask("deviceClassName: chip, count: 20")
             .patch("spec: {containers: [{resources: {limits: {acme.io/chip: 20}}}]}");
       },
       "not-devices"},
      {"an alternative that leaves room in the claim",
       [](Scene& s) {
         s.only(40).wants(
             "requests: [{name: r, firstAvailable: [{name: a, deviceClassName: chip, count: 20}, "
             "{name: b, deviceClassName: chip, count: 12}]}, {name: c, deviceClassName: chip, "
             "count: 20}]");
       },
       "not-devices"},
      {"a later alternative",
       [](Scene& s) {
         s.wants(
              "requests: [{name: r, firstAvailable: [{name: a, deviceClassName: half}, {name: b, "
              "deviceClassName: chip, count: 4}, {name: c, deviceClassName: chip}]}]")
             .hold("n1", {"c0"}, "a");
       },
       "not-devices",
       {"or else 4 devices"}},
      {"room in a shared chip",
       [](Scene& s) {
         s.only(1).share().hold("n1", {"c0"}, "a",
                                "{shareID: a, consumedCapacity: {memory: 12Gi}}");
       },
       "not-devices"},
      {"a share that is rounded up",
       [](Scene& s) {
         s.only(1)
             .share()
             .ask("deviceClassName: chip, capacity: {requests: {memory: 5Gi}}")
             .hold("n1", {"c0"}, "a", "{shareID: a, consumedCapacity: {memory: 10Gi}}");
       },
       "exhausted",
       {"with 5Gi memory"}},
      {"a full shared chip on 1.34",
       [](Scene& s) {
         s.share().hold("n1", {"c0"}, "a", "{shareID: a, consumedCapacity: {memory: 16Gi}}");
       },
       "scheduler-bug",
       {"133705"}},
      {"a constraint on counters",
       [](Scene& s) { s.only(2, true).ask(two_chips, same_pair); },
       "scheduler-bug",
       {"140436"}},
      {"admin access to counters",
       [](Scene& s) {
         s.only(1, true).ask("deviceClassName: chip, adminAccess: true").hold("n1", {"c0"}, "a");
       },
       "scheduler-bug",
       {"140729"}},
      {"too many sets",
       [](Scene& s) {
         s.only(60).ask("deviceClassName: chip, count: 31",
                        "constraints: [{distinctAttribute: acme.io/pair}]");
       },
       "unknown",
       {"too many sets"}},
  });
}

TEST_CASE("why names devices that are out of service") {
  check_cases({
      {"unhealthy",
       [](Scene& s) { s.only(2).put_out("n1", "c0", "unhealthy").hold("n1", {"c1"}, "a"); },
       "unhealthy",
       {"c0 is unhealthy since 1970-01-01T00:02:00Z (no heartbeat)", "held by team/a"}},
      {"a partition, by its card",
       [](Scene& s) {
         s.only(1, true)
             .ask("deviceClassName: half")
             .put_out("n1", "c0", "unhealthy")
             .put_out("n1", "c0", "cordoned");
       },
       "cordoned",
       {"c0 is unhealthy", "by ana", "RMA 4711", "uncordon n1 c0'"}},
      {"withheld",
       [](Scene& s) {
         s.only(1).put_out("n1", "c0", "cordoned").withhold("n1", "c0", Withheld::no_taints);
       },
       "cordoned"},
      {"withheld, but not selected",
       [](Scene& s) {
         s.select("device.attributes['acme.io'].index == 1")
             .put_out("n1", "c0", "cordoned")
             .withhold("n1", "c0", Withheld::no_taints)
             .hold("n1", {"c1"}, "a");
       },
       "exhausted"},
      {"all, with one tainted", [](Scene& s) { s.ask(all_chips).put_out("n1", "c0", "unhealthy"); },
       "unhealthy"},
      {"all that are published",
       [](Scene& s) {
         s.ask(all_chips)
             .put_out("n1", "c0", "unhealthy")
             .withhold("n1", "c0", Withheld::no_taints);
       },
       "not-devices"},
      {"waiting would not help",
       [](Scene& s) {
         s.only(2).ask(two_chips).put_out("n1", "c0", "unhealthy").hold("n1", {"c1"}, "a");
       },
       "unhealthy"},
      {"a repair would not help",
       [](Scene& s) {
         s.ask(two_chips).put_out("n1", "c0", "unhealthy").hold("n1", {"c1", "c2", "c3"}, "a");
       },
       "exhausted"},
      {"excluded",
       [](Scene& s) { s.only(2).ask(two_chips).withhold("n1", "c0", Withheld::excluded); },
       "too-few",
       {"c0 is excluded"}},
      {"a rule",
       [](Scene& s) { s.rule("{deviceClassName: chip}"); },
       "tainted",
       {"Delete the DeviceTaintRule rule-0", "tolerate broken"}},
      {"tolerated",
       [](Scene& s) {
         s.ask("deviceClassName: chip, tolerations: [{key: broken, operator: Exists}]").rule("{}");
       },
       "not-devices"},
      {"another effect tolerated",
       [](Scene& s) {
         s.ask("deviceClassName: chip, tolerations: [{operator: Exists, effect: NoExecute}]")
             .rule("{}");
       },
       "tainted"},
      {"a notice", [](Scene& s) { s.rule("{}", "None"); }, "not-devices"},
  });
}

TEST_CASE("why finds selectors, classes and gates at fault") {
  check_cases({
      {"a value",
       [](Scene& s) { s.select("device.attributes['acme.io'].product == 'x2'"); },
       "no-match",
       {"The values of acme.io/product are \"x1\""}},
      {"a misspelt attribute",
       [](Scene& s) { s.select("device.attributes['acme.io'].indx == 1"); },
       "selector-error",
       {"nearest is device.attributes[\"acme.io\"].index"}},
      {"another word for the model",
       [](Scene& s) { s.select("device.attributes['acme.io'].model == 'x1'"); },
       "selector-error",
       {"nearest is device.attributes[\"acme.io\"].product"}},
      {"a misspelt domain",
       [](Scene& s) { s.select("device.attributes['acme'].index == 1"); },
       "selector-error",
       {"nearest is device.attributes[\"acme.io\"].index"}},
      {"an attribute of some",
       [](Scene& s) {
         s.select("device.attributes['acme.io'].pair == 1")
             .device("n1", "c0")["attributes"]
             .erase("pair");
       },
       "selector-error",
       {"has(device.attributes[\"acme.io\"].pair)"}},
      {"in a later alternative",
       [](Scene& s) {
         s.wants(
              "requests: [{name: r, firstAvailable: [{name: a, deviceClassName: chip, count: 5}, "
              "{name: b, deviceClassName: chip, selectors: [{cel: {expression: "
              "'device.attributes.x.y'}}]}]}]")
             .facts.pod["status"]["conditions"][0]["reason"] = "SchedulerError";
       },
       "selector-error"},
      {"CEL beyond ours",
       [](Scene& s) { s.select("url('a').getHost() == ''"); },
       "unknown",
       {"taken to match"}},
      {"a constraint",
       [](Scene& s) { s.ask(two_chips, "constraints: [{matchAttribute: acme.io/pairs}]"); },
       "no-match",
       {"nearest is acme.io/pair."}},
      {"a class without devices",
       [](Scene& s) { s.ask("deviceClassName: half"); },
       "no-match",
       {"the DeviceClass half", "unit are \"chip\""}},
      {"no slices", [](Scene& s) { s.slices.clear(); }, "no-match", {"no ResourceSlice"}},
      {"too much memory",
       [](Scene& s) { s.ask("deviceClassName: chip, capacity: {requests: {memory: 1Ti}}"); },
       "no-match",
       {"largest device has 16Gi"}},
      {"more than the policy allows",
       [](Scene& s) {
         s.share().ask("deviceClassName: chip, capacity: {requests: {memory: 13Gi}}");
       },
       "no-match",
       {"requestPolicy"}},
      {"a class",
       [](Scene& s) { s.ask("deviceClassName: chips"); },
       "missing-class",
       {"nearest is chip"}},
      {"a claim", [](Scene& s) { s.claim() = nullptr; }, "missing-claim"},
      {"a template", [](Scene& s) { s.from_template().facts.templates["usual"] = nullptr; },
       "missing-template"},
      {"counters",
       [](Scene& s) {
         s.only(1, true)
             .ask("deviceClassName: half")
             .withhold("n1", "c0-0", Withheld::no_counters)
             .withhold("n1", "c0-1", Withheld::no_counters);
       },
       "missing-gate",
       {"DRAPartitionableDevices"}},
      {"replicas",
       [](Scene& s) {
         s.select("device.allowMultipleAllocations")
             .device("n1", "c0")["attributes"]["polydra.dev/replica"]["int"] = 0;
       },
       "missing-gate",
       {"DRAConsumableCapacity"}},
      {"a dropped capacity",
       [](Scene& s) {
         s.claim()["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"] =
             to_text(yaml(
                 "spec: {devices: {requests: [{exactly: {capacity: {requests: {memory: 1}}}}]}}"));
       },
       "not-devices missing-gate",
       {"DRAConsumableCapacity"}},
  });
}

TEST_CASE("why follows limits to a class or to a device plugin") {
  const auto users = [](Scene& s, int count) {
    s.facts.limit_users = {{"n2", {{{"team", "a"}, {{"acme.io/chip", count}}}}}};
  };
  const auto with_init = [](Scene& s) {
    s.serve_limit()
        .limit("acme.io/chip: 3")
        .patch("spec: {initContainers: [{resources: {limits: {acme.io/chip: 3}}}]}");
  };
  check_cases({
      {"by a class",
       [](Scene& s) { s.serve_limit().limit("acme.io/chip: 4").hold("n1", {"c0"}, "a"); },
       "exhausted"},
      {"by a class's name", [](Scene& s) { s.limit("deviceclass.resource.kubernetes.io/chip: 4"); },
       "not-devices"},
      {"an init container on 1.34", with_init, "too-few"},
      {"an init container later", [&](Scene& s) { with_init(s), s.facts.release = 35; },
       "not-devices"},
      {"the gate",
       [](Scene& s) {
         s.limit("google.com/tpu: 1").classes["tpu.google.com"] = s.classes.at("chip");
       },
       "missing-gate",
       {"DRAExtendedResource"}},
      {"a CDI kind",
       [](Scene& s) { s.limit("furiosa.ai/npu: 1"); },
       "unknown-resource",
       {"furiosa.ai/rngd"}},
      {"misspelt",
       [](Scene& s) { s.serve_limit().limit("acme.io/chips: 1"); },
       "unknown-resource",
       {"offered is acme.io/chip."}},
      {"a leftover",
       [](Scene& s) {
         s.serve_limit().limit("acme.io/chip: 1").plugin("n1", "acme.io/chip", 0, 0);
       },
       "leftover-resource"},
      {"a plugin with room",
       [&](Scene& s) {
         s.limit("acme.io/chip: 2").plugin("n2", "acme.io/chip", 4, 4), users(s, 2);
       },
       "not-devices",
       {"free on n2"}},
      {"a full plugin",
       [&](Scene& s) {
         s.limit("acme.io/chip: 2").plugin("n2", "acme.io/chip", 4, 4), users(s, 3);
       },
       "exhausted",
       {"3 held by team/a"}},
      {"a plugin's fault",
       [&](Scene& s) {
         s.limit("acme.io/chip: 2").plugin("n2", "acme.io/chip", 4, 3), users(s, 2);
       },
       "unhealthy",
       {"3 of 4"}},
      {"no device at all", [](Scene& s) { s.limit("cpu: 1"); }, "not-devices", {"asks for none"}},
  });
}

TEST_CASE("why minds which nodes a pod may use") {
  const auto taint = [](Scene& s) {
    s.node("n1")["spec"] = yaml("taints: [{key: tpu, effect: NoSchedule}]");
  };
  check_cases({
      {"a taint", taint, "node", {"taint tpu:NoSchedule"}},
      {"tolerated",
       [&](Scene& s) { taint(s), s.patch("spec: {tolerations: [{operator: Exists}]}"); },
       "not-devices"},
      {"tainted and full",
       [&](Scene& s) { taint(s), s.only(1).hold("n1", {"c0"}, "a"); },
       "node",
       {"There are matching devices"}},
      {"cordoned",
       [](Scene& s) { s.node("n1")["spec"]["unschedulable"] = true; },
       "node",
       {"kubectl uncordon n1"}},
      {"full here, free there",
       [](Scene& s) {
         s.only(1)
             .patch("spec: {nodeSelector: {zone: a}}")
             .hold("n1", {"c0"}, "a")
             .chips("n2", 1)
             .node("n1")["metadata"]["labels"]["zone"] = "a";
       },
       "exhausted node",
       {"free on n2", "nodeSelector"}},
      {"allocated there",
       [&](Scene& s) { taint(s), s.allocate({"c0"}).chips("n2", 1); },
       "allocated-elsewhere node",
       {"c0 of n1, for first"}},
      {"allocated, and fine",
       [](Scene& s) { s.allocate({"c0"}); },
       "not-devices",
       {"allocated on n1"}},
      {"a scheduling gate",
       [](Scene& s) { s.patch("spec: {schedulingGates: [{name: kueue}]}"); },
       "scheduling-gate",
       {"kueue"}},
      {"many nodes",
       [](Scene& s) {
         s.only(1).put_out("n1", "c0", "unhealthy");
         for (int n = 0; n < 40; ++n)
           s.chips(fmt::format("m{}", n), 1).hold(fmt::format("m{}", n), {"c0"}, "a");
       },
       "exhausted unhealthy",
       {"On 40 nodes", "And 37 more nodes"}},
  });
}

TEST_CASE("why tells a quota by its numbers") {
  const std::string key = "chip.deviceclass.resource.k8s.io/devices";
  const auto job = [](Scene& s, const std::string& more = "") {
    s.facts.pod = nullptr;
    s.facts.workload = yaml(
        "{kind: Job, spec: {template: {spec: {containers: [{resources: {limits: {acme.io/chip: "
        "2}}}]}}, " +
        more + "}}");
  };
  const Event refusal{"Job", "pod", "FailedCreate", "not allowed"};
  check_cases({
      {"a claim",
       [&](Scene& s) { s.ask(two_chips).from_template().quota(key, 4, 3); },
       "quota",
       {"to 4. It counts 3 as used, and this needs 2 more"}},
      {"all count as 32",
       [&](Scene& s) { s.ask(all_chips).from_template().quota(key, 8, 0); },
       "quota",
       {"needs 32 more", "ask for a count"}},
      {"the number of claims",
       [](Scene& s) { s.from_template().quota("count/resourceclaims.resource.k8s.io", 1, 1); },
       "quota"},
      {"a limit's claim",
       [&](Scene& s) { s.serve_limit().limit("acme.io/chip: 2").quota(key, 1, 0); }, "quota"},
      {"a claim that exists", [&](Scene& s) { s.quota(key, 1, 1); }, "not-devices"},
      {"a limit's quota on 1.35",
       [](Scene& s) {
         s.serve_limit().from_template().quota("requests.acme.io/chip", 0, 0).facts.release = 35;
       },
       "quota"},
      {"words are not numbers",
       [&](Scene& s) {
         s.from_template().quota(key, 4, 3).facts.events = {
             {"Pod", "pod", "FailedResourceClaimCreation", "exceeded quota"}};
       },
       "claim-not-created",
       {"\"exceeded quota\""}},
      {"a Job's pod",
       [&](Scene& s) {
         job(s), s.quota("requests.acme.io/chip", 2, 1).facts.failed_creates = {refusal};
       },
       "quota",
       {"0 active pods", "\"not allowed\""}},
      {"another refusal", [&](Scene& s) { job(s), s.facts.failed_creates = {refusal}; },
       "pod-not-created"},
      {"an old refusal",
       [&](Scene& s) { job(s), s.facts.failed_creates = {refusal}, s.facts.active_pods = 1; }, ""},
      {"a suspended Job", [&](Scene& s) { job(s, "suspend: true"); }, "suspended"},
      {"a Deployment's ReplicaSet",
       [&](Scene& s) {
         job(s),
             s.facts.workload["kind"] = "Deployment",
             s.facts.failed_creates = {{"ReplicaSet", "pod-7d9f", "FailedCreate", "ours", 1},
                                       {"ReplicaSet", "pod-two-7d9f", "FailedCreate", "theirs", 2}};
       },
       "pod-not-created",
       {"\"ours\""}},
      {"a StatefulSet's pod",
       [](Scene& s) {
         s.facts.pod = nullptr, s.facts.name.name = "db-0",
         s.facts.failed_creates = {{"StatefulSet", "db", "FailedCreate", "no"}};
       },
       "pod-not-created"},
  });
  CHECK_THROWS_AS(explain({{"team", "nothing"}}), Error);
}

TEST_CASE("why names the quota for which the guide's policies refuse a claim") {
  const auto half_used = [](Scene& s) -> Scene& {
    s.classes["npu.furiosa.ai"] = s.classes["4core.npu.furiosa.ai"] = s.classes.at("chip");
    s.classes["npu.furiosa.ai"].spec["extendedResourceName"] = "furiosa.ai/rngd";
    return s.policed({{"npu.furiosa.ai", {1, 0}}, {"4core.npu.furiosa.ai", {2, 1}}});
  };
  const Words total{"ResourceQuota devices", "to 1 of npu.furiosa.ai",
                    "up to 0.5, and this needs 1"};
  check_cases({
      {"a limit", [&](Scene& s) { half_used(s).limit("furiosa.ai/rngd: 1"); }, "quota", total},
      {"a template",
       [&](Scene& s) { half_used(s).ask("deviceClassName: npu.furiosa.ai").from_template(); },
       "quota", total},
      {"the other half",
       [&](Scene& s) { half_used(s).ask("deviceClassName: 4core.npu.furiosa.ai").from_template(); },
       "claim-not-created",
       {"ResourceQuota devices"}},
      {"a GPU beside a MIG device",
       [](Scene& s) {
         s.classes["gpu.nvidia.com"] = s.classes.at("chip");
         s.policed({{"gpu.nvidia.com", {1, 0}}, {"mig.nvidia.com", {1, 1}}})
             .ask("deviceClassName: gpu.nvidia.com")
             .from_template();
       },
       "quota",
       {"to 1 of gpu.nvidia.com"}},
      {"another class",
       [&](Scene& s) { half_used(s).from_template(); },
       "quota",
       {"not list the DeviceClass chip"}},
      {"an amount",
       [](Scene& s) {
         s.policed({{"chip", {1, 0}}})
             .ask("deviceClassName: chip, capacity: {requests: {memory: 1Gi}}")
             .from_template();
       },
       "quota",
       {"equal shares"}},
      {"a limit that the numbers allow",
       [](Scene& s) {
         s.policed({{"chip", {1, 0}}}).serve_limit().limit("acme.io/chip: 1");
       },
       "unknown",
       {"no ResourceClaim", "ResourceQuota devices"}},
      {"a device plugin's limit",
       [&](Scene& s) { half_used(s).limit("acme.io/chip: 1").plugin("n2", "acme.io/chip", 4, 4); },
       "not-devices"},
  });
  Scene tenant;
  check_explanation(half_used(tenant).limit("furiosa.ai/rngd: 1").facts, "unknown", {total[0]});
  tenant.facts.pod["status"]["conditions"][0]["reason"] = "SchedulerError";
  check_explanation(tenant.facts, "quota", total);
}

TEST_CASE("why explains a pod that has a node") {
  const auto bind = [](Scene& s, const Words& names) -> Scene& {
    return s.allocate(names).patch("spec: {nodeName: n1}");
  };
  const Event failure{"Pod", "pod", "FailedPrepareDynamicResources", "no block", 2};
  check_cases({
      {"a failing prepare",
       [&](Scene& s) {
         bind(s, {"c1", "c2"}).facts.events = {{"Pod", "pod", failure.reason, "older", 1}, failure},
                        s.facts.agent_problem = "Error";
       },
       "prepare-failed",
       {"\"no block\"", "holds c1 and c2", "agent is not running"}},
      {"one device twice",
       [&](Scene& s) {
         bind(s, {"c0-replica-0", "c0-replica-1"}).facts.events = {failure};
       },
       "prepare-failed",
       {"matchAttribute: polydra.dev/replica"}},
      {"prepared since",
       [&](Scene& s) {
         bind(s, {"c0"})
             .patch(
                 "status: {conditions: [{type: PodReadyToStartContainers, status: 'True'}], "
                 "containerStatuses: [{name: main, state: {waiting: {reason: ImagePullBackOff}}}]}")
             .facts.events = {failure};
       },
       "container",
       {"ImagePullBackOff"}},
      {"past the scheduler", [](Scene& s) { s.patch("spec: {nodeName: n1}"); }, "not-allocated"},
      {"running",
       [&](Scene& s) {
         bind(s, {"c0"}).patch("status: {phase: Running}").put_out("n1", "c1", "unhealthy");
       },
       "",
       {"is Running on n1", "No problem"}},
      {"on a dead chip",
       [&](Scene& s) {
         bind(s, {"c0"}).patch("status: {phase: Running}").put_out("n1", "c0", "unhealthy");
       },
       "unhealthy"},
      {"refused",
       [](Scene& s) {
         s.patch("status: {phase: Failed, reason: UnexpectedAdmissionError, message: no set}");
       },
       "admission-failed",
       {"\"no set\""}},
  });
}

TEST_CASE("why finds parameters that no driver reads") {
  const auto config = [](const std::string& driver) {
    return "config: [{opaque: {driver: " + driver + "}}]";
  };
  check_cases({
      {"right", [&](Scene& s) { s.ask(two_chips, config("acme.io")); }, "not-devices"},
      {"a backend's name",
       [&](Scene& s) { s.ask(two_chips, config("acme")); },
       "not-devices ignored-parameters",
       {"Set opaque.driver to acme.io"}},
      {"a class's name", [&](Scene& s) { s.ask(two_chips, config("chip")); },
       "not-devices ignored-parameters"},
      {"in a class",
       [&](Scene& s) { s.classes.at("chip").spec.update(yaml(config("acme"))); },
       "not-devices ignored-parameters",
       {"in the DeviceClass chip"}},
      {"a class of any driver",
       [&](Scene& s) {
         s.ask("deviceClassName: any", config("other.io")).classes["any"] = {Json::object()};
       },
       "not-devices"},
  });
}

TEST_CASE("why tells a tenant what its namespace shows") {
  Scene scene;
  scene.ask("deviceClassName: tpu.gogle.com").hold("n1", {"c0", "c1"}, "mine");
  scene.facts.own_allocations = fleet::allocations_in(scene.claims[0]);
  check_explanation(
      scene.facts, "unknown",
      {"holds 2 devices of acme.io, through mine", "nearest is tpu.google.com", "no luck"});

  auto some = Scene().as_administrator();
  some.knows_all_claims = false;
  check_explanation(some, "unknown", {"may not see may hold them"});
  check_explanation(Scene().limit("furiosa.ai/npu: 1").facts, "unknown-resource", {});
  check_explanation(Scene().limit("google.com/tpu: 1").facts, "unknown", {});

  scene.allocate({"c2"}).patch("{spec: {nodeName: n1}, status: {phase: Running}}");
  scene.claim()["status"]["allocation"]["devices"]["config"] = yaml("[{opaque: {driver: acme}}]");
  scene.claim()["status"]["devices"] =
      yaml("[{device: c2, conditions: [{type: Healthy, status: 'False', message: hot}]}]");
  check_explanation(scene.facts, "unhealthy ignored-parameters", {"c2: \"hot\"", "to acme.io"});
}

}  // namespace
}  // namespace polydra::controller::kubectl::why
