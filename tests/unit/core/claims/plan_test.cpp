#include "core/claims/prepare/plan.hpp"

#include "core/base/error.hpp"
#include "core/base/json.hpp"
#include "core/claims/cdi/spec.hpp"
#include "core/devices/cluster/resource_json.hpp"
#include "core/devices/inventory/validation.hpp"
#include "unit/catch.hpp"

namespace polydra::core {
namespace {

using Catch::Matchers::ContainsSubstring;

const Description with_kinds{.parameters = {{"sharing.strategy", OptionType::string, "None"},
                                            {"sharing.slicing.interval", OptionType::integer},
                                            {"note"}},
                             .kinds = {{"example.com/v1", "GpuConfig"}, {"", "MigConfig"}}};

Record plan_of(const Claim& claim, const Description& backend = with_kinds) {
  const Scan scan{{{.hardware_id = "id",
                    .name = "gpu",
                    .capacities = {{"memory", 90}},
                    .may_share = true,
                    .config_kind = "GpuConfig"}}};
  const Snapshot snapshot{.devices = merged({}, validated(scan, "/none", 3).devices, {})};
  return plan_record(claim, {"driver", "node", snapshot, backend});
}

Claim claim_of(const std::vector<std::pair<const char*, const char*>>& requests_and_devices) {
  Claim claim{{"uid"}, true};
  for (const auto& [request, device] : requests_and_devices)
    claim.devices.push_back({request, "driver", "node", device});
  return claim;
}

OpaqueConfig config_of(const char* json, std::vector<std::string> requests = {}) {
  return {false, std::move(requests), "driver", parameters_from_json(Json::parse(json))};
}

TextMap parameters_of(std::vector<OpaqueConfig> configs, const Description& backend = with_kinds) {
  auto claim = claim_of({{"main", "gpu"}});
  claim.configs = std::move(configs);
  return plan_of(claim, backend).devices.at(0).parameters;
}

TEST_CASE("nested parameters reach the backend by dotted names, with their kind") {
  const auto slicing = config_of(R"({"apiVersion": "example.com/v1", "kind": "GpuConfig",
      "sharing": {"strategy": "Slices", "slicing": {"interval": 2}}})");
  CHECK(parameters_of({slicing}) == TextMap{{"kind", "GpuConfig"},
                                            {"sharing.slicing.interval", "2"},
                                            {"sharing.strategy", "Slices"}});
  SECTION("a config with a kind replaces earlier ones, and may have empty objects") {
    CHECK(parameters_of(
              {slicing, config_of(R"({"kind": "GpuConfig", "sharing": {"slicing": {}}})")}) ==
          TextMap{{"kind", "GpuConfig"}, {"sharing.strategy", "None"}});
  }
  SECTION("one without a kind adds to them") {
    CHECK(parameters_of({slicing, config_of(R"({"note": "x"})")}).size() == 4);
  }
  SECTION("another device's kind is passed over, unless it names the request") {
    CHECK(parameters_of({slicing, config_of(R"({"kind": "MigConfig"})")}) ==
          parameters_of({slicing}));
    CHECK_THROWS_WITH(parameters_of({config_of(R"({"kind": "MigConfig"})", {"main"})}),
                      ContainsSubstring("takes the kind GpuConfig, not MigConfig"));
  }
}

TEST_CASE("a config that the backend would not understand fails the claim") {
  for (
      const auto& [json, cause] : std::vector<std::pair<const char*, const char*>>{
          {R"({"kind": "VfioConfig"})",
           R"(unknown kind "VfioConfig"; this driver takes GpuConfig of example.com/v1, MigConfig)"},
          {R"({"apiVersion": "example.com/v2", "kind": "GpuConfig"})", "unknown kind"},
          {R"({"kind": 1})", "kind must be text"},
          {R"({"sharing": {"strategi": "x"}})", "the nearest valid one is sharing.strategy"},
          {R"({"sharing": "x"})", "sharing must be an object"},
          {R"({"note": {"a": 1}})", "note must be text, not an object"},
          {R"({"sharing": {"slicing": {"interval": "2"}}})", "must be a whole number"}}) {
    CHECK_THROWS_WITH(parameters_of({config_of(json)}), ContainsSubstring(cause));
  }
}

TEST_CASE("a backend that describes no kind sees none, and its configs add up") {
  const Description plain{.parameters = {{"a"}, {"b"}}};
  CHECK(parameters_of({config_of(R"({"kind": "Any", "a": "1"})"),
                       config_of(R"({"kind": {"x": 1}, "b": "2"})")},
                      plain) == TextMap{{"a", "1"}, {"b", "2"}});
}

TEST_CASE("two replicas of one device never count as two devices of a request") {
  auto claim = claim_of({{"main", "gpu-replica-0"}, {"main", "gpu-replica-2"}});
  CHECK_THROWS_WITH(plan_of(claim), ContainsSubstring("matchAttribute: polydra.dev/replica"));

  claim.requests_for_all = {"main"};
  const auto all = plan_of(claim);
  REQUIRE(all.devices.size() == 1);
  CHECK(all.devices[0].share == TextMap{{"memory", "60"}, {"shares", "2"}});
  CHECK(is_allocated_as(claim, all, "driver", "node"));
  CHECK_FALSE(is_allocated_as(claim_of({{"main", "gpu-replica-1"}}), all, "driver", "node"));

  auto two = claim_of({{"one", "gpu-replica-0"}, {"other", "gpu-replica-1"}});
  CHECK(plan_of(two).devices.size() == 2);
  two.configs = {config_of(R"({"with_requests": ["one"]})", {"other"})};
  CHECK_THROWS_WITH(plan_of(two), ContainsSubstring("two shares of the one device gpu"));
}

TEST_CASE("a request for all devices is recognised in every API version") {
  const auto claim = claim_from_json(Json::parse(R"({
      "metadata": {"annotations": {"resource.kubernetes.io/pod-claim-name": "../etc"}},
      "spec": {"devices": {"requests": [
        {"name": "a", "exactly": {"allocationMode": "All"}}, {"name": "b", "allocationMode": "All"},
        {"name": "c", "firstAvailable": [{"name": "x"}, {"name": "y", "allocationMode": "All"}]}]}}})"));
  CHECK(claim.requests_for_all == std::set<std::string>{"a", "b", "c/y"});
  CHECK(claim.pod_claim_name.empty());
}

TEST_CASE("only a supplementary group needs a newer CDI version") {
  const auto spec_of = [](const Edits& edits) {
    return Json::parse(render_spec("a.b/c", {{"d", edits}}));
  };
  Edits edits{.nodes = {{.path = "/dev/a", .type = 'c', .major = 9, .mode = 0440, .gid = 44}}};
  CHECK(spec_of(edits)["cdiVersion"] == "0.3.0");
  CHECK(
      spec_of(edits)["devices"][0]["containerEdits"]["deviceNodes"][0] ==
      Json::parse(
          R"({"path": "/dev/a", "type": "c", "major": 9, "minor": 0, "fileMode": 288, "gid": 44})"));
  edits.groups = {44};
  CHECK(spec_of(edits)["cdiVersion"] == "0.7.0");
  for (const auto& node :
       {NodeEdit{.path = "/a", .type = 'p', .major = 1}, NodeEdit{.path = "/a", .type = 'c'},
        NodeEdit{.path = "/a", .major = 1}, NodeEdit{.path = "/a", .mode = 666}})
    CHECK_THROWS_AS(spec_of({.nodes = {node}}), Error);
}

}  // namespace
}  // namespace polydra::core
