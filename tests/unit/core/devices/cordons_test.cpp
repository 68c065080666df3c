#include "core/devices/maintenance/cordons.hpp"

#include "core/devices/maintenance/refusal.hpp"
#include "core/devices/publish/desired_slices.hpp"
#include "core/devices/publish/slice_states.hpp"
#include "core/status/chip_usage.hpp"
#include "unit/catch.hpp"

namespace polydra::core {
namespace {

using CoveredNames = std::set<std::string>;

/// A tray of a, b and c. The chip a has two halves, and b and c are one board.
Snapshot tray_machine() {
  const auto device = [](const std::string& name, Amounts consumes, bool secondary) {
    Device made{.hardware_id = name, .name = name};
    made.secondary = secondary;
    made.consumes = std::move(consumes);
    if (name == "b" || name == "c") made.groups["board"] = true;
    return made;
  };
  const std::vector devices{
      device("a", {{"s/a0", 1}, {"s/a1", 1}}, false),
      device("a-0", {{"s/a0", 1}}, true),
      device("a-1", {{"s/a1", 1}}, true),
      device("b", {{"s/b", 1}}, false),
      device("c", {{"s/c", 1}}, false),
      device("c-0", {{"s/c", 1}}, true),
      device("tray", {{"s/a0", 1}, {"s/a1", 1}, {"s/b", 1}, {"s/c", 1}}, true)};
  return {.settled = true, .devices = merged({}, devices, {})};
}

TEST_CASE("a cordon covers whatever would use the device, and no more") {
  const auto snapshot = tray_machine();
  CHECK(snapshot.covered_by("a") == CoveredNames{"a", "a-0", "a-1", "tray"});
  CHECK(snapshot.covered_by("a-0") == CoveredNames{"a", "a-0", "tray"});
  CHECK(snapshot.covered_by("b") == CoveredNames{"b", "c", "c-0", "tray"});
  CHECK(snapshot.covered_by("tray").size() == snapshot.devices.size());
  CHECK(snapshot.covered_by("gone") == CoveredNames{"gone"});
}

TEST_CASE("a cordon keeps its author until someone gives a new reason, and people outrank repair") {
  const auto devices = tray_machine().devices;
  StoredCordons stored;
  const auto& cordons = stored.drivers["d"];
  const auto apply = [&](MaintenanceAction action, const char* by, const char* reason) {
    apply_to_cordons(
        stored, {"d", "a"}, devices,
        {.action = action, .by = by, .reason = reason, .automatic = by == std::string("repair")});
    return cordons.empty() ? "" : cordons.at("a").by + ": " + cordons.at("a").reason;
  };
  using enum MaintenanceAction;
  CHECK(apply(cordon, "repair", "unhealthy") == "repair: unhealthy");
  CHECK(apply(cordon, "ana", "") == "ana: unhealthy");
  CHECK(apply(cordon, "ben", "") == "ana: unhealthy");
  CHECK(apply(cordon, "ben", "RMA") == "ben: RMA");
  CHECK_THROWS_AS(apply(uncordon, "repair", ""), MaintenanceRefusal);
  CHECK_THROWS_AS(apply(cordon, "repair", "again"), MaintenanceRefusal);
  CHECK(apply(uncordon, "ana", "").empty());
  CHECK_THROWS_AS(apply_to_cordons(stored, {"d", "a"}, devices, {.is_repeat = true}),
                  MaintenanceRefusal);
}

TEST_CASE("the cordon of a partition passes to its chip when the partition ceases to exist") {
  auto devices = tray_machine().devices;
  StoredCordons stored;
  apply_to_cordons(stored, {"d", "a-0"}, devices, {});
  CHECK_FALSE(widened(stored.of("d"), devices).contains("a-1"));
  std::erase_if(devices, [](const KnownDevice& known) { return known.device.name == "a-0"; });
  CHECK(widened(stored.of("d"), devices).at("a-1").device == "a-0");
  apply_to_cordons(stored, {"d", "a-0"}, devices, {.action = MaintenanceAction::uncordon});
  CHECK(stored.of("d").empty());
}

TEST_CASE("a cordon passes to the devices that take its device's place, until one is uncordoned") {
  const auto at = [](const char* name, const char* id, const char* address = "0000:05:00.0") {
    Device made{.hardware_id = id, .name = name};
    made.pci_address = address;
    return made;
  };
  const auto other = at("other", "o", "0000:06:00.0");
  const auto whole = merged({}, {at("gpu", "g"), other}, {});
  const std::vector halves{at("gpu", "g-0"), at("half", "g-1"), other};
  const auto split = merged(whole, halves, {}, {"g"});
  StoredCordons stored;
  const auto covered = [&](const KnownDevices& devices) {
    CoveredNames names;
    for (const auto& entry : widened(stored.of("d"), devices)) names.insert(entry.first);
    return names;
  };
  apply_to_cordons(stored, {"d", "gpu"}, whole, {});
  apply_to_cordons(stored, {"d", "gpu"}, split, {});
  CHECK(covered(split) == CoveredNames{"gpu", "half"});
  CHECK(covered(merged(whole, halves, {{"gpu", "g"}}, {"g"})).size() == 3);
  using enum MaintenanceAction;
  CHECK_THROWS(
      apply_to_cordons(stored, {"d", "half"}, split, {.action = uncordon, .automatic = true}));
  apply_to_cordons(stored, {"d", "half"}, split, {.action = uncordon});
  CHECK(stored.of("d").empty());

  apply_to_cordons(stored, {"d", "half"}, split, {});
  CHECK(covered(merged(split, {halves[0], other}, {})) == CoveredNames{"half"});
  CHECK(covered(whole) == CoveredNames{"gpu", "half"});
  apply_to_cordons(stored, {"d", "half"}, whole, {.action = uncordon});
  CHECK(stored.of("d").empty());
}

TEST_CASE("a request that stays on the Node is never forgotten, and the others are") {
  StoredCordons stored;
  const std::vector<MaintenanceRequest> on_node{{"stale"}};
  REQUIRE(take_request(stored, "stale", on_node));
  for (int i = 0; i < 500; ++i) REQUIRE(take_request(stored, std::to_string(i), on_node));
  CHECK_FALSE(take_request(stored, "stale", on_node));
  CHECK_FALSE(take_request(stored, "499", on_node));
  CHECK(stored.requests.size() == 64);
}

TEST_CASE("a slice's states survive the API, and a changing reason alone is held back") {
  auto snapshot = tray_machine();
  snapshot.devices[3].health = {Health::unhealthy, "it is at 101 C\n"};
  snapshot.devices[3].since = 1'700'000'000;
  snapshot.cordons["a"] = {"a", "ana", "RMA", 1'700'000'000};
  snapshot.widen_cordons();
  const auto slices_of = [&] {
    return desired_pool(snapshot, {"d.example.com", "node"}, {.taints = false}).slices;
  };
  const auto first = slices_of().at(0);
  CHECK(parse_device_states(annotation_value(first.states)) == first.states);

  snapshot.devices[3].health.reason = "it is at 102 C";
  ++snapshot.devices[3].since;
  auto next = slices_of();
  CHECK(keep_published_reasons({{first.name, first}}, next));
  CHECK(next[0].states == first.states);
  snapshot.cordons.clear();
  next = slices_of();
  CHECK_FALSE(keep_published_reasons({{first.name, first}}, next));
}

TEST_CASE("the states of thousands of unoffered partitions cannot make a slice too large") {
  std::vector<Device> devices{{.hardware_id = "z", .name = "z"}};
  for (int i = 0; i < 3000; ++i) {
    const auto name = "a-long-name-for-a-partition-" + std::to_string(i);
    devices.push_back({.hardware_id = name, .name = name, .secondary = true});
  }
  const auto slices = desired_pool({.settled = true, .devices = merged({}, devices, {})},
                                   {"d.example.com", "node"}, {.counters = CounterLayout::dropped})
                          .slices;
  CHECK(annotation_value(slices.at(0).states).size() <= 128 * kib);
  CHECK(slices[0].states.at(0).name == "z");
}

TEST_CASE("usage counts partitions, shares and shared claims as fractions of chips") {
  const auto snapshot = tray_machine();
  auto chips = snapshot.chips_by_secondary();
  std::map<std::string, std::vector<Holder>> holders{
      {"a-0", {{"team", "half", "main", "one"}, {"team", "half", "sidecar", "one"}}},
      {"a-1", {{"team", "x", "main", "two"}, {"team", "y", "main", "two"}}},
      {"b",
       {{.namespace_name = "team", .pod = "share", .share = {{"memory", 6}, {"shares", 1}}},
        {.namespace_name = "ops", .pod = "monitor", .claim = "all", .admin = true}}}};
  const auto usage = [&] {
    std::vector<DeviceReport> reports;
    for (const auto& known : snapshot.devices) {
      const auto& name = known.device.name;
      reports.push_back({.device = known.device, .holders = holders[name], .chips = chips[name]});
      reports.back().device.capacities = {{"memory", 8}, {"shares", 4}};
    }
    std::map<std::string, double> by_pod;
    for (const auto& [key, part] : chip_usage(reports)) by_pod[key[3]] += part;
    return by_pod;
  };
  using Parts = std::map<std::string, double>;
  CHECK(usage() == Parts{{"half", 0.5}, {"x", 0.25}, {"y", 0.25}, {"share", 0.75}});
  holders = {{"tray", {{"team", "big", "main", "three"}}}};
  CHECK(usage() == Parts{{"big", 3}});
}

}  // namespace
}  // namespace polydra::core
