#include "core/base/bundle/bundle.hpp"
#include "core/base/bundle/own_messages.hpp"
#include "core/base/bundle/redactor.hpp"
#include "unit/catch.hpp"

namespace polydra::core {
namespace {

using Catch::Matchers::ContainsSubstring;

Redactor redactor_for_a_node() {
  static const auto fresh = [] {
    Redactor redactor(own_messages());
    for (const char* fact : {"chip-0", "tt-1", "node-17", "fake.polydra.dev",
                             "GPU-0b7e55aa-1111-4222-8333-94445555aaaa"})
      redactor.allow(fact);
    return redactor;
  }();
  return fresh;
}

TEST_CASE("a bundle loses names that nothing but a line of text has") {
  const auto [text, expected] = GENERATE(table<std::string, std::string>({
      {"fake.polydra.dev: prepared claim quokka/wombat-gpu (6f1c0d9e-5a3b-4c7e-9d21-8b0e4f6a7c35): "
       "chip-0 for pod numbat.v2",
       "fake.polydra.dev: prepared claim <namespace-1>/<claim-1> (<uid-1>): chip-0 for pod "
       "<pod-1>"},
      {"tt-1 is held by a process of quokka, and quokka is busy",
       "tt-1 is held by a process of <word-1>, and <word-1> is busy"},
      {"cannot read /var/run/cdi/6f1c0d9e-5a3b-4c7e-9d21-8b0e4f6a7c35.json",
       "cannot read /var/run/cdi/<uid-1>.json"},
      {"the device is wömbat-tra...", "the device is <word-1>..."},
      {"cannot open /dev/hugepages-1G/quokka_0", "cannot open /dev/hugepages-1G/<word-1>"},
      {"oidc:ana@example.org asked to cordon tt-1", "<word-1>:<user-1> asked to cordon tt-1"},
      // Each of these names is also a word of Polydra's own messages.
      {"prepared claim default/server for pod worker, driver",
       "prepared claim <namespace-1>/<claim-1> for pod <pod-1>, <pod-2>"},
      {"tt-1 is in use: memory/controller has it", "tt-1 is in use: <namespace-1>/<name-1> has it"},
      {"GET /apis/resource.k8s.io/v1/namespaces/memory/resourceclaims/server: 404",
       "GET /apis/resource.k8s.io/v1/namespaces/<namespace-1>/resourceclaims/<claim-1>: 404"},
      {"resourceclaims \"server\" not found", "resourceclaims \"<claim-1>\" not found"},
      {"admin asked to reset tt-1", "<user-1> asked to reset tt-1"},
      {"cordoned by system:serviceaccount:memory:server at 2026-03-02T10:00:00Z",
       "cordoned by <user-1>:serviceaccount:<namespace-1>:<namespace-2> at 2026-03-02T10:00:00Z"},
      {"releasing claim quokka/server, which is gone",
       "releasing claim <namespace-1>/<claim-1>, which is gone"},
      {"prepared for pod 4711", "prepared for pod <pod-1>"},
      {"note must be text, not 4711", "note must be text, not <value-1>"},
      {"chips must be a whole number, not \"memory 4711\"",
       "chips must be a whole number, not \"<value-1> <word-1>\""},
      {"unknown parameter \"memory\" server\"", "unknown parameter \"<word-1>\" <word-2>\""},
  }));
  CHECK(redactor_for_a_node().text(text) == expected);
}

TEST_CASE("a bundle loses secrets") {
  const auto [text, expected] = GENERATE(table<std::string, std::string>({
      {"cannot reach http://admin:1234@/x@127.0.0.1:3128/metrics",
       "cannot reach http://***@127.0.0.1:3128/metrics"},
      {"Authorization: Bearer eyJhbGciOi.J9xQ.c2ln", "Authorization: Bearer <secret-1>"},
      {"failed with password: 1234", "failed with password: <secret-1>"},
      {"failed with QUOKKA_KEY=server", "failed with <word-1>=<word-2>"},
      {"MIIEvQIBADANBgkqhkiG9w0BAQEFAASC", "<word-1>"},
      {"cannot reach 10.4.7.19:8431", "cannot reach <word-1>:8431"},
      {"cannot reach 2001:4860:4860::8888: timeout", "cannot reach <address-1>: timeout"},
      {"cannot reach [2600:1900:4000:1234:0:0:0:5]:8431", "cannot reach [<address-1>]:8431"},
      {"2600:1900::/64 and 64:ff9b::10.4.7.19.", "<address-1>/64 and <address-2>."},
      {"42:01:0a:80:00:2f and 42-01-00-80-00-21", "<address-1> and <word-1>"},
  }));
  CHECK(redactor_for_a_node().text(text) == expected);
}

TEST_CASE("a bundle keeps what a vendor needs") {
  const std::string text = GENERATE(
      "2026-03-02T10:00:00.123Z warning fake.polydra.dev: device tt-1 is unhealthy: the chip reads "
      "all ones",
      "the card is not alive: its device_state is 1, not 0; see the kernel's log",
      "0000:00:05.0: a function of 0000:00:05.0 is gone at 23:59:01 or 2026-03-02T10:00:00+01:00",
      "cannot open /dev/vfio/3: Device or resource busy",
      "cannot read /host/sys/class/accel/accel3/device: Input/output error",
      "0000:9d:00.0 has status=0xffffffff at 95.5C after 300ms", "backend fake died of SIGSEGV",
      "GPU-0b7e55aa-1111-4222-8333-94445555aaaa has vanished",
      "polydra 0.1.2 is running on node-17",
      "stopping; prepared claims and offered devices stay as they are");
  CHECK(redactor_for_a_node().text(text) == text);
}

TEST_CASE("a name has one pseudonym in fields, in text, and in both formats of the log") {
  Bundle bundle{.facts = {"chip-0", "wombat"}, .names = {{"20240917", "value"}, {"2", "value"}}};
  bundle.documents["node/claims.json"] = Json::parse(
      R"([{"namespace": "default", "name": "wombat", "pods": ["server"], "uid": "plugin-77", "devices": ["chip-0"]}])");
  bundle.documents["node/devices.json"] = Json::parse(
      R"([{"name": "chip-0", "cordon": {"by": "Mark Read"}, "reason": "wombat wrote 20240917 2 times",
           "labels": {"polydra.dev/fake.count": "4", "polydra.dev/for-quokka": "true"}}])");
  bundle.logs["logs/agent.log"] =
      "Mark Read asked to cordon chip-0\n"
      R"({"time":"2026-03-02T10:00:00.123Z","message":"prepared claim default/wombat for pod server","claim":"wombat"})"
      "\n";
  bundle.missing = {"the Events: User \"quokka\" cannot list resource \"events\""};

  const auto files = bundle_files(bundle, own_messages(), 0);
  CHECK(
      Json::parse(files.at("polydra-bundle/node/claims.json")) ==
      Json::parse(
          R"([{"namespace": "<namespace-1>", "name": "<claim-1>", "pods": ["<pod-1>"], "uid": "<uid-1>", "devices": ["chip-0"]}])"));
  CHECK(
      Json::parse(files.at("polydra-bundle/node/devices.json")) ==
      Json::parse(
          R"([{"name": "chip-0", "cordon": {"by": "<user-1>"}, "reason": "<claim-1> wrote <value-2> 2 times",
           "labels": {"polydra.dev/fake.count": "4", "<word-1>": "true"}}])"));
  CHECK(
      files.at("polydra-bundle/logs/agent.log") ==
      "<user-1> asked to cordon chip-0\n"
      R"({"claim":"<claim-1>","message":"prepared claim <namespace-1>/<claim-1> for pod <pod-1>","time":"2026-03-02T10:00:00.123Z"})"
      "\n");
  CHECK_THAT(files.at("polydra-bundle/README"),
             ContainsSubstring("the Events: User \"<user-2>\" cannot list resource \"events\"") &&
                 ContainsSubstring("node/claims.json") && !ContainsSubstring("node/doctor.json"));
}

TEST_CASE("a tenant that has the name of a device or a driver does not rename it") {
  Bundle bundle{.facts = {"tt-0", "tenstorrent.org"}, .names = {{"tenstorrent.org", "value"}}};
  bundle.documents["node/claims.json"] =
      Json::parse(R"([{"namespace": "quokka", "name": "tt-0", "pods": []}])");
  const auto device = Json::parse(R"({"name": "tt-0", "driver": "tenstorrent.org"})");
  const auto slice =
      Json::parse(R"({"spec": {"driver": "tenstorrent.org"}, "states": [{"name": "tt-0"}]})");
  const bool has_agent = GENERATE(true, false);
  const std::string path = has_agent ? "node/devices.json" : "cluster/slices.json";
  bundle.documents[path] = Json::array({has_agent ? device : slice});
  bundle.logs["logs/agent.log"] = "tenstorrent.org: prepared claim quokka/tt-0 with tt-0";

  const auto files = bundle_files(bundle, own_messages(), 0);
  CHECK(Json::parse(files.at("polydra-bundle/" + path)) == bundle.documents[path]);
  CHECK_THAT(files.at("polydra-bundle/node/claims.json"), !ContainsSubstring("tt-0"));
  CHECK(files.at("polydra-bundle/logs/agent.log") ==
        "tenstorrent.org: prepared claim <namespace-1>/<claim-1> with tt-0");
}

TEST_CASE("an agent's part of a bundle brings its backends' words, and no path outside node/") {
  Bundle sent{.backend_messages = "the flux capacitor is %s\n"};
  sent.documents = {{"node/doctor.json", "the flux capacitor is quokka"},
                    {"node/../../x.json", 1},
                    {"cluster/node.json", 1}};
  Bundle bundle;
  add_agent_part(bundle, agent_part_json(sent));
  const auto files = bundle_files(bundle, own_messages(), 0);
  CHECK(files.size() == 2);
  CHECK(files.at("polydra-bundle/node/doctor.json") == "\"the flux capacitor is <word-1>\"\n");
}

}  // namespace
}  // namespace polydra::core
