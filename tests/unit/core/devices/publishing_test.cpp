#include "core/base/json.hpp"
#include "core/base/names.hpp"
#include "core/base/quantity.hpp"
#include "core/devices/cluster/resource_json.hpp"
#include "core/devices/publish/desired_slices.hpp"
#include "core/devices/publish/slice_changes.hpp"
#include "unit/catch.hpp"

namespace polydra::core {
namespace {

const PoolSpec pool{"d.example.com", "node"};

/// `cards` primary devices, each also offered as `parts` secondary ones.
Snapshot machine(int cards, int parts = 0) {
  std::vector<Device> devices;
  for (int card = 0; card < cards; ++card) {
    const auto name = fmt::format("card{}", card);
    Device whole{name, name};
    for (int part = 0; part < parts; ++part) {
      const auto part_name = fmt::format("{}-{}", name, part);
      const auto counter = fmt::format("{}/{}", name, part);
      whole.consumes[counter] = 1;
      devices.push_back({.hardware_id = part_name,
                         .name = part_name,
                         .secondary = true,
                         .consumes = {{counter, 1}}});
    }
    devices.push_back(whole);
  }
  return {.settled = true, .devices = merged({}, devices, {})};
}

std::vector<Slice> wanted(const Snapshot& snapshot, const Features& features = {}) {
  return desired_pool(snapshot, pool, features).slices;
}

Slices published(const Snapshot& snapshot, const Features& features = {}) {
  Slices slices;
  for (auto& slice : changes_between({}, wanted(snapshot, features), 0).write) {
    slice.uid = "uid";
    slices[slice.name] = slice;
  }
  return slices;
}

TEST_CASE("one health change among a thousand devices rewrites one slice, in its generation") {
  const Features features{.taints = GENERATE(true, false)};
  auto snapshot = machine(1000);
  const auto actual = published(snapshot, features);
  CHECK(actual.size() == 16);
  CHECK(changes_between(actual, wanted(snapshot, features), 1).write.empty());
  snapshot.devices[70].health.health = Health::degraded;
  const auto changes = changes_between(actual, wanted(snapshot, features), 1);
  REQUIRE(changes.write.size() == 1);
  CHECK(changes.write[0].pool == Pool{"node", 1, 16});
  CHECK(changes.write[0].devices.size() == (features.taints ? 64 : 63));
}

TEST_CASE("a pool that changes shape gets a new generation everywhere") {
  const auto changes = changes_between(published(machine(130)), wanted(machine(100)), 7);
  CHECK(changes.remove.size() == 1);
  REQUIRE(changes.write.size() == 2);
  for (const auto& slice : changes.write) CHECK(slice.pool == Pool{"node", 8, 2});
}

TEST_CASE("another driver's slices go only when there are devices to put in their place") {
  const Slices foreign{{"theirs", {.name = "theirs", .ours = false}}};
  CHECK(changes_between(foreign, {}, 0).remove.empty());
  CHECK(changes_between(foreign, wanted(machine(1)), 0).remove.size() == 1);
}

TEST_CASE("up to 1.34, counters stay with their devices, 32 to a slice") {
  const auto slices = wanted(machine(9, 8), {.counters = CounterLayout::with_devices});
  REQUIRE(slices.size() == 3);
  CHECK(slices[0].counters.size() == 32);
  CHECK(slices[2].devices.size() == 9);
  for (const auto& slice : slices) {
    for (const auto& device : slice.devices) {
      for (const auto& consumed : device.consumes) CHECK(slice.counters.contains(consumed.first));
    }
  }
}

TEST_CASE("from 1.35, counters have slices of their own, 8 sets to each") {
  const auto slices = wanted(machine(9, 8), {.counters = CounterLayout::own_slices});
  std::vector<std::pair<std::size_t, std::size_t>> devices_and_sets;
  for (const auto& slice : slices) {
    devices_and_sets.emplace_back(slice.devices.size(), by_set(slice.counters).size());
    CHECK(slice.pool.slice_count == 4);
  }
  CHECK(devices_and_sets == decltype(devices_and_sets){{64, 0}, {17, 0}, {0, 8}, {0, 1}});
}

TEST_CASE("where overlap cannot be expressed, only primary devices are offered") {
  const auto layout =
      GENERATE(CounterLayout::dropped, CounterLayout::with_devices, CounterLayout::own_slices);
  const auto desired = desired_pool(machine(1, 33), pool, {.counters = layout});
  REQUIRE(desired.slices.size() == 1);
  CHECK(desired.slices[0].devices == std::vector<SliceDevice>{{"card0"}});
  CHECK(desired.slices[0].counters.empty());
  CHECK(desired.warnings.size() == 1);
}

TEST_CASE("no counter is published where it would crash the scheduler") {
  const auto desired =
      desired_pool(machine(2, 4), pool, {.counter_hazard = SchedulerBug{"It crashes", "Upgrade."}});
  REQUIRE(desired.slices.size() == 1);
  CHECK(desired.slices[0].devices == std::vector<SliceDevice>{{"card0"}, {"card1"}});
  CHECK(desired.slices[0].counters.empty());
  CHECK(desired.warnings == std::vector<std::string>{"It crashes. Upgrade."});
}

TEST_CASE("without counters, a card is withheld while a partition of it is still held") {
  const auto names = [](const Features& features, const std::string& held) {
    std::set<std::string> offered;
    const auto desired = desired_pool(machine(2, 2), pool, features, {{held, {.whole = true}}});
    for (const auto& device : desired.slices.at(0).devices) offered.insert(device.name);
    return offered;
  };
  const Features hazardous{.counter_hazard = SchedulerBug()};
  CHECK(names(hazardous, "card0-1") == std::set<std::string>{"card1"});
  CHECK(names(hazardous, "card0") == std::set<std::string>{"card0", "card1"});
  CHECK(names({}, "card0-1").size() == 6);
}

TEST_CASE("a counter that changes together with its consumers starts a new generation") {
  auto snapshot = machine(1, 2);
  const auto actual = published(snapshot);
  for (auto& known : snapshot.devices) known.device.consumes["card0/memory"] = 1;
  const auto changes = changes_between(actual, wanted(snapshot), 1);
  REQUIRE(changes.write.size() == 2);
  for (const auto& slice : changes.write) CHECK(slice.pool.generation == 2);
}

TEST_CASE("a secondary device without counters is published only with a taint") {
  auto snapshot = machine(2);
  snapshot.devices[1].device.secondary = true;
  CHECK(wanted(snapshot).at(0).devices.size() == 1);
  snapshot.devices[1].health.health = Health::unhealthy;
  CHECK(wanted(snapshot).at(0).devices.at(1).taints.size() == 1);
  CHECK(wanted(snapshot, {.taints = false}).at(0).devices.size() == 1);
}

TEST_CASE("a slice reads back as it was written, in every version") {
  auto slice = wanted(machine(1, 2), {.counters = CounterLayout::with_devices}).at(0);
  slice.devices[0].taints = {{"key", "NoExecute", "2026-01-01T00:00:00Z"}};
  slice.devices[0].capacities = {{"memory", std::int64_t{3} << 30}};
  slice.devices[0].attributes = {{"v", {Attribute::Type::version, "1.2.3"}}};
  const auto text = slice_to_json(slice, {"driver", "node"}, GENERATE("v1", "v1beta2", "v1beta1"));
  const auto read = slice_from_json(parse_json(text, "it"));
  CHECK(read.devices == slice.devices);
  CHECK(read.counters == slice.counters);
  CHECK(read.devices[0].taints.at(0).time_added == "2026-01-01T00:00:00Z");
}

TEST_CASE("slice names are valid and distinct, whatever the driver's and the node's") {
  CHECK(slice_name({"a-b", "c"}, 0) != slice_name({"a", "b-c"}, 0));
  for (std::size_t length = 230; length < 250; ++length) {
    CHECK(is_dns_subdomain(slice_name({"d", std::string(length, 'n') + ".x"}, 1)));
  }
}

TEST_CASE("quantities are compared by value") {
  CHECK(format_quantity(std::int64_t{48} << 30) == "48Gi");
  CHECK(format_quantity(1000) == "1000");
  const Amounts forms{
      {"48Gi", std::int64_t{48} << 30}, {"1k", 1000}, {"12e6", 12'000'000}, {"0", 0}};
  for (const auto& [text, value] : forms) CHECK(parse_quantity(text) == value);
  for (const auto* text : {"", "100m", "1.5", "8Ei", "1e99", "Gi"})
    CHECK_FALSE(parse_quantity(text));
}

}  // namespace
}  // namespace polydra::core
