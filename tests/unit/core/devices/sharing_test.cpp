#include "core/devices/inventory/sharing.hpp"

#include "core/base/json.hpp"
#include "core/base/names.hpp"
#include "core/devices/cluster/resource_json.hpp"
#include "core/devices/inventory/access.hpp"
#include "core/devices/inventory/validation.hpp"
#include "core/devices/publish/desired_slices.hpp"
#include "unit/catch.hpp"

namespace polydra::core {
namespace {

using Catch::Matchers::ContainsSubstring;
using Offered = std::vector<std::string>;

Device shareable_chip(const std::string& name) {
  return {.hardware_id = name, .name = name, .capacities = {{"memory", 100}}, .may_share = true};
}

Snapshot shared_chips(std::int64_t shares,
                      std::vector<Device> devices = {shareable_chip("a"), shareable_chip("b")}) {
  return {.devices = merged({}, validated({std::move(devices)}, "/none", shares).devices, {})};
}

DesiredPool shared_pool(const Snapshot& snapshot, bool consumable, const Holdings& held = {}) {
  return desired_pool(snapshot, {"d.example.com", "node"}, {.sharing = consumable}, held);
}

Offered names_in(const DesiredPool& pool) {
  Offered names;
  for (const auto& slice : pool.slices) {
    for (const auto& device : slice.devices) names.push_back(device.name);
  }
  return names;
}

TEST_CASE("the setting shares decides which devices are shared") {
  struct Case {
    bool always, may;
    std::int64_t setting;
    bool shareable;
    std::int64_t shares;
  };
  for (const auto& one : {Case{false, true, 0, false, 0}, Case{false, true, 1, false, 0},
                          Case{false, true, 3, true, 3}, Case{true, false, 0, true, 0},
                          Case{true, false, 1, false, 0}, Case{true, false, 3, true, 3},
                          Case{false, false, 3, false, 0}}) {
    CAPTURE(one.always, one.may, one.setting);
    const auto scan =
        validated({{{.hardware_id = "a", .shareable = one.always, .may_share = one.may}}}, "/none",
                  one.setting);
    CHECK(scan.devices[0].shareable == one.shareable);
    CHECK(scan.devices[0].shares == one.shares);
    CHECK(scan.devices[0].capacities.contains("shares") == (one.shares > 0));
    CHECK(scan.problems.empty() == (one.always || one.may));
  }
}

TEST_CASE("a request that names no amount takes one share of each capacity") {
  auto device = shareable_chip("a");
  device.capacities.insert({{"stepped", 100}, {"free", 100}, {"tiny", 2}});
  device.policies = {{"stepped", {.min = 4, .step = 8, .equal_share = true}},
                     {"free", {0, 0, 100, 1}}};
  std::vector<std::string> problems;
  apply_shares(device, 3, problems);
  CHECK(problems.empty());
  CHECK(device.policies == RequestPolicies{{"free", {0, 0, 100, 1}},
                                           {"memory", {33}},
                                           {"shares", {1, 1, 3, 1}},
                                           {"stepped", {28, 4, 0, 8}},
                                           {"tiny", {0}}});
}

TEST_CASE("a policy that the API server would refuse is replaced, and reported") {
  const auto policy = GENERATE(RequestPolicy{1, -1}, RequestPolicy{1, 2}, RequestPolicy{101},
                               RequestPolicy{1, 0, 101}, RequestPolicy{60, 60, 0, 50},
                               RequestPolicy{3, 0, 0, 2}, RequestPolicy{2, 0, 5, 2});
  auto device = shareable_chip("a");
  device.policies["memory"] = policy;
  std::vector<std::string> problems;
  apply_shares(device, 2, problems);
  CHECK(problems.size() == 1);
  CHECK(device.policies.at("memory") == RequestPolicy{50});
}

TEST_CASE("a shared device with too many values keeps its shares") {
  auto device = shareable_chip("a");
  for (int i = 0; i < 40; ++i) device.capacities[fmt::format("c{}", i)] = 10;
  const auto valid = validated({{device}}, "/none", 2).devices.at(0);
  CHECK(valid.capacities.size() == 31);
  CHECK(valid.policies.size() == 31);
  CHECK(valid.capacities.at("shares") == 2);
}

TEST_CASE("policies survive the API's JSON, so that a restart rewrites no slice") {
  const auto slice = shared_pool(shared_chips(3), true).slices.at(0);
  for (const char* version : {"v1", "v1beta1"})
    CHECK(slice_from_json(Json::parse(slice_to_json(slice, {"d", "n"}, version))).devices ==
          slice.devices);
}

TEST_CASE("replicas take turns between the devices, across slices too") {
  const auto pool = shared_pool(shared_chips(40), false);
  const auto names = names_in(pool);
  REQUIRE(pool.slices.size() == 2);
  for (std::size_t i = 0; i < 80; ++i)
    CHECK(names.at(i) == fmt::format("{}-replica-{}", "ab"[i % 2], i / 2));
  const auto& replica = pool.slices[0].devices[2];
  CHECK(replica.attributes.at(replica_attribute).text == "1");
  CHECK(replica.capacities == Amounts{{"memory", 100}});
  CHECK((!replica.shareable && replica.policies.empty()));
}

TEST_CASE("a device keeps the form in which it is held") {
  struct Case {
    const char* name;
    std::int64_t shares;
    bool consumable;
    Holding held;
    Offered offered;
  };
  const Holding replica{.replicas = {"a-replica-1"}};
  for (const auto& one : {
           Case{"sharing was turned on",
                2,
                false,
                {.whole = true},
                {"a", "b-replica-0", "b-replica-1"}},
           Case{"the cluster gained the gate",
                2,
                true,
                replica,
                {"a-replica-0", "b", "a-replica-1"}},
           Case{"sharing was turned off", 0, false, replica, {"b", "a-replica-1"}},
           Case{"and so with the gate", 0, true, {.in_shares = true}, {"a", "b"}},
       }) {
    CAPTURE(one.name);
    const auto pool = shared_pool(shared_chips(one.shares), one.consumable, {{"a", one.held}});
    CHECK(names_in(pool) == one.offered);
    CHECK(pool.waits_for_claims);
  }
  const auto former = shared_pool(shared_chips(0), true, {{"a", {.in_shares = true}}});
  CHECK(former.slices.at(0).devices.at(0).taints.at(0).effect == "NoSchedule");
  CHECK_FALSE(shared_pool(shared_chips(2), false, {{"a", replica}}).waits_for_claims);
}

TEST_CASE("replicas consume no counters, so what overlaps them is not offered") {
  auto whole = shareable_chip("a");
  whole.consumes = {{"a/0", 1}};
  const Device part{.hardware_id = "p", .name = "p", .secondary = true, .consumes = whole.consumes};
  const auto snapshot = shared_chips(2, {whole, part});
  const auto pool = shared_pool(snapshot, false);
  CHECK(names_in(pool) == Offered{"a-replica-0", "a-replica-1"});
  CHECK(pool.slices.at(0).devices.at(0).consumes.empty());
  CHECK_THAT(pool.warnings.at(0), ContainsSubstring("DRAConsumableCapacity"));
  CHECK(names_in(shared_pool(snapshot, false, {{"p", {.whole = true}}})).empty());
  CHECK(names_in(shared_pool(snapshot, true)) == Offered{"a", "p"});
}

TEST_CASE("the replicas of a device with the longest name are found again") {
  const std::string name(63, 'x');
  const auto snapshot = shared_chips(
      256, {shareable_chip(name), shareable_chip(name.substr(1) + "y"), {"plain", "plain"}});
  CHECK(is_dns_label(replica_name(name, 255)));
  CHECK(snapshot.find_offered(replica_name(name, 255)) == snapshot.find(name));
  CHECK(snapshot.find_offered("plain-replica-0") == nullptr);
  CHECK(snapshot.find_offered(replica_name(name, 1) + "x") == nullptr);
}

TEST_CASE("a notice is a taint with the effect None, where the cluster has that") {
  Scan scan{{shareable_chip("a")}};
  scan.notices["a"] = {
      {"xid", {"13", "a fault of the program"}}, {"unhealthy", {}}, {"odd", {"a b"}}};
  scan = validated(scan, "/none");
  CHECK(scan.problems.size() == 2);
  const Snapshot snapshot{.devices = merged({}, scan.devices, {}), .notices = scan.notices};
  const auto taints = [&](bool known) {
    return desired_pool(snapshot, {"d", "n"}, {.notices = known}).slices.at(0).devices.at(0).taints;
  };
  CHECK(taints(true) == std::vector<Taint>{{.key = "d/xid", .effect = "None", .value = "13"}});
  CHECK(taints(false).empty());
}

TEST_CASE("a capability is looked up by its name") {
  const auto lack = [](const char* name) {
    return unmet({Need::Access::capability, name, "why"}, "/");
  };
  const auto status = read_required_file("/proc/self/status", mib);
  const auto effective = std::stoull(status.substr(status.find("CapEff:") + 7), nullptr, 16);
  for (const auto& [name, number] : {std::pair("CAP_CHOWN", 0),
                                     {"CAP_SYS_RESOURCE", 24},
                                     {"CAP_MKNOD", 27},
                                     {"CAP_CHECKPOINT_RESTORE", 40}})
    CHECK(lack(name).has_value() == ((effective >> number & 1) == 0));
  CHECK_THAT(lack("MKNOD").value_or(""), ContainsSubstring("is not a capability"));
}

}  // namespace
}  // namespace polydra::core
