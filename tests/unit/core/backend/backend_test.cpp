// A real library in a real host process: every call of the ABI, there and back.
#include "core/backend/supervisor/backend.hpp"

#include <csignal>

#include "unit/catch.hpp"

namespace polydra::core {
namespace {

using Catch::Matchers::ContainsSubstring;

struct Running {
  Running() {
    backend.describe();
    backend.open({"everything",
                  "renamed.example.com",
                  "node-1",
                  "/host",
                  "/state",
                  "/plugin",
                  true,
                  {{"greeting", "hi"}}});
  }
  Backend backend{
      fs::read_symlink("/proc/self/exe").parent_path() / "support/libraries/everything.so",
      {10s, 10s, 10s},
      [] {}};
  ClaimDevices holding{
      "uid", {{"chip", "id", "request", true, "share", {{"turbo", "true"}}, {{"memory", "64"}}}}};
};

TEST_CASE_METHOD(Running, "a backend describes itself") {
  const auto& description = backend.description();
  CHECK(description.driver_name == "all.example.com");
  CHECK(description.version == "1.2.3");
  CHECK(description.cdi_kind == "example.com/all");
  CHECK(description.resource_name == "example.com/one");
  CHECK(description.concurrent);
  CHECK(description.poll_ms == 250);
  CHECK(defaults_of(description.settings) == TextMap{{"greeting", "hello"}});
  CHECK(defaults_of(description.parameters) == TextMap{{"turbo", "false"}});
  CHECK(description.pci_ids.at(0).device == 0xabcd);
  CHECK(description.calls.size() == 7);
}

TEST_CASE_METHOD(Running, "a scan carries all that a backend says of a device") {
  using Type = Attribute::Type;
  const auto scan = backend.scan({}).scan;
  const Device expected{"id",
                        "name",
                        "model",
                        "0000:01:00.0",
                        "1.0",
                        "2.0",
                        "example.com/half",
                        true,
                        true,
                        {{"text", {Type::string, "t"}},
                         {"number", {Type::integer, "-7"}},
                         {"truth", {Type::boolean, "true"}},
                         {"release", {Type::version, "1.2.3"}}},
                        {{"memory", 1024}},
                        {{"board/lanes", 8}},
                        {{"pair", false}, {"ring", true}}};
  CHECK(scan.devices == std::vector{expected});
  CHECK(scan.counters == Amounts{{"board/lanes", 16}});
  CHECK(scan.health == HealthReports{{"id", {Health::degraded, "warm"}}});
  CHECK(scan.problems == std::vector<std::string>{"slot 3 is unreadable"});
}

TEST_CASE_METHOD(Running, "edits see the whole claim, and come back by device and by request") {
  const auto edits = backend.edits(holding);
  const auto& device = edits.devices.at(0);
  CHECK(device.nodes.at(0).path == "/dev/chip");
  CHECK(device.nodes.at(0).host_path == "/dev/null");
  CHECK(device.mounts.at(0).options == "ro,bind");
  CHECK(device.hooks.at(0).args == std::vector<std::string>{"hook", "uid"});
  CHECK(device.hooks.at(0).env == std::vector<std::string>{"A=b"});
  CHECK(device.hooks.at(0).timeout_seconds == 5);
  CHECK(edits.requests.at("request").env == TextMap{{"ECHO", "idsharetrue64admin"}});
  CHECK(edits.requests.at("request").omitted_env == std::vector<std::string>{"UNWANTED"});
}

TEST_CASE_METHOD(Running, "exceptions stop at the ABI and become reasons") {
  CHECK_THROWS_WITH(backend.prepare(holding), "no uid");
  CHECK_THROWS_WITH(backend.unprepare(holding), ContainsSubstring("not a std::exception"));
  CHECK_FALSE(backend.exit_reason());
}

TEST_CASE("a host that stops reading in the middle of a call is killed, and that is the reason") {
  HostProcess host(
      fs::read_symlink("/proc/self/exe").parent_path() / "support/libraries/everything.so", 50ms,
      [] {});
  host.call(MessageKind::describe, "", 10s);
  ::kill(host.pid(), SIGSTOP);
  CHECK_THROWS_WITH(host.call(MessageKind::edits, std::string(8 * mib, 'x'), 10s),
                    "its process stopped reading its calls, and was killed");
  CHECK(host.suspects().empty());
}

TEST_CASE_METHOD(Running, "a call that is too large to send harms no other") {
  holding.holder = std::string(max_message_size, 'x');
  CHECK_THROWS_WITH(backend.edits(holding), ContainsSubstring("over the limit"));
  CHECK(backend.labels().at("greeting") == "hi");
}

TEST_CASE_METHOD(Running, "a backend can ask the host where and who it is") {
  CHECK(backend.labels() == TextMap{{"greeting", "hi"},
                                    {"who", "everything renamed.example.com node-1"},
                                    {"dev", "/host/dev"},
                                    {"directories", "/state /plugin"},
                                    {"readOnly", "yes"},
                                    {"zone", "unknown"}});
  CHECK(backend.scan({TextMap{{"zone", "b"}}}).wants_node_labels);
  CHECK(backend.labels().at("zone") == "b");
}

TEST_CASE_METHOD(Running, "adoption, telemetry and affinity cross the ABI") {
  const auto adopted = backend.adopt().at(0);
  CHECK(adopted.holder == "old");
  CHECK(adopted.devices.at(0).admin);
  CHECK(adopted.devices.at(0).adopted_ids ==
        std::vector<AdoptedId>{{"a.b/c=own", "own.yaml", false},
                               {"a.b/c=common", "common.yaml", true}});
  const auto reading = backend.telemetry({{"id", "holder", "10.0.0.1"}}).at(0);
  CHECK(std::tie(reading.hardware_id, reading.name, reading.unit, reading.part, reading.value,
                 reading.counter) == std::tuple("id", "holder", "watts", "10.0.0.1", 37.5, true));
  CHECK(backend.affinity({"3", "10"}) == -7);
}

}  // namespace
}  // namespace polydra::core
