#include "core/devices/inventory/inventory.hpp"

#include "core/base/semver.hpp"
#include "core/base/text.hpp"
#include "core/devices/inventory/snapshot.hpp"
#include "core/devices/inventory/validation.hpp"
#include "unit/catch.hpp"

namespace polydra::core {
namespace {

/// Returns text such as "chip-0=a chip-1=b?", where ? marks one that has vanished.
std::string summary(const KnownDevices& devices) {
  std::vector<std::string> parts;
  for (const auto& known : devices) {
    parts.push_back(known.device.name + "=" + known.device.hardware_id +
                    (known.present ? "" : "?"));
  }
  return join(parts, " ");
}

Device card(const std::string& id, const std::string& name, const std::string& slot = "") {
  return {.hardware_id = id, .name = name, .pci_address = slot};
}

TEST_CASE("names stay with the hardware") {
  const auto known = merged({}, {card("a", "chip-2", "s0"), card("b", "chip-10", "s1")}, {});
  CHECK(summary(known) == "chip-2=a chip-10=b");

  SECTION("through a swap of numbers") {
    CHECK(summary(merged(known, {card("a", "chip-10"), card("b", "chip-2")}, {})) ==
          "chip-2=a chip-10=b");
  }
  SECTION("when the first vanishes and the second takes its number") {
    CHECK(summary(merged(known, {card("b", "chip-2")}, {})) == "chip-2=a? chip-10=b");
  }
  SECTION("until another card takes the slot") {
    CHECK(summary(merged(known, {card("c", "chip-2", "s0")}, {})) == "chip-2=c chip-10=b?");
  }
  SECTION("and even then while the old one is held") {
    const auto now = merged(known, {card("c", "chip-2", "s0")}, {{"chip-2", "a"}});
    CHECK_THAT(summary(now),
               Catch::Matchers::Matches(R"(chip-2=a\? chip-2-[0-9a-f]{6}=c chip-10=b\?)"));
    CHECK(merged(now, {card("c", "chip-2", "s0")}, {}).size() == 2);
  }
  SECTION("by the claims' records, if all else is lost") {
    CHECK(merged({}, {card("a", "chip-10")}, {{"chip-2", "a"}}).at(0).device.name == "chip-2");
  }
}

TEST_CASE(
    "the names that another process stored are adopted, and devices that it forgot are dropped") {
  const auto ours =
      merged(merged({}, {card("a", "x"), card("gone", "y")}, {}), {card("a", "x")}, {});
  CHECK(summary(reconciled(ours, {{card("a", "theirs")}})) == "theirs=a");
}

TEST_CASE("overlapping devices share their worst health and their exclusion") {
  Snapshot snapshot{.devices = {{{.hardware_id = "0", .name = "a", .consumes = {{"t/0", 1}}}},
                                {{.hardware_id = "1", .name = "b", .consumes = {{"t/1", 1}}}},
                                {{.hardware_id = "t",
                                  .name = "tray",
                                  .secondary = true,
                                  .consumes = {{"t/0", 1}, {"t/1", 1}}}}}};
  auto& devices = snapshot.devices;
  SECTION("from a chip to its tray, and not on to its neighbour") {
    devices[0].health = {Health::unhealthy, "hung"};
    spread_over_overlaps(devices);
    CHECK(devices[2].health == HealthReport{Health::unhealthy, "it overlaps a: hung"});
    CHECK(devices[1].health.health == Health::healthy);
  }
  SECTION("a tray stays while a chip of it is missing, and goes when it is no longer offered") {
    CHECK(summary(merged(devices, {devices[1].device}, {})) == "a=0? b=1 tray=t?");
    CHECK(summary(merged(devices, {devices[0].device, devices[1].device}, {})) == "a=0 b=1");
  }
  SECTION("excluding a chip excludes its tray, and not the reverse") {
    const auto given = GENERATE(as<std::string>(), "a", "tray");
    snapshot.excluded = {given};
    snapshot.widen_exclusion();
    CHECK(snapshot.excluded == std::set<std::string>{given, "tray"});
  }
}

TEST_CASE("exclude covers whole all-or-nothing groups, and reports entries that match nothing") {
  struct Case {
    const char* name;
    bool all_or_nothing;
    std::set<std::string> exclude;
    std::string offered;
    std::string problems;
  };
  const auto test = GENERATE(values<Case>({
      {"by name", false, {"chip-0"}, "chip-1", ""},
      {"by hardware id", false, {"b"}, "chip-0", ""},
      {"by PCI address", false, {"0000:04:00.0"}, "chip-1", ""},
      {"one member of an all-or-nothing group", true, {"chip-1"}, "", "exclude leaves no device.*"},
      {"a typo", true, {"Chip0"}, "chip-0, chip-1", R"(exclude has "Chip0", .* nearest is chip-0)"},
  }));
  INFO(test.name);
  std::vector devices{card("a", "chip-0", "0000:04:00.0"), card("b", "chip-1")};
  for (auto& device : devices) device.groups = {{"ring", test.all_or_nothing}};
  Snapshot snapshot{.devices = merged({}, devices, {}), .excluded = test.exclude};
  snapshot.widen_exclusion();
  std::vector<std::string> offered;
  for (const auto& device : devices) {
    if (!snapshot.is_excluded(device)) offered.push_back(device.name);
  }
  CHECK(join(offered) == test.offered);
  CHECK_THAT(join(snapshot.exclusion_problems()), Catch::Matchers::Matches(test.problems));
}

TEST_CASE("an attribute that the API server would reject is sanitized or dropped, and reported") {
  using enum Attribute::Type;
  struct Case {
    std::string name;
    Attribute given;
    std::optional<std::string> published;
    std::string problem;
  };
  const auto test = GENERATE(values<Case>({
      {"valid", {string, "x"}, "x", ""},
      {"tooLong", {string, std::string(65, 'x')}, std::string(64, 'x'), ".* is cut to 64 bytes"},
      {"fourNumbers", {version, "19.6.0.1"}, "19.6.0+1", ".* so it becomes 19.6.0.1"},
      {"noVersion", {version, "latest"}, std::nullopt, ".* not a version, so it is left out"},
      {"binary", {string, "\xff"}, std::nullopt, ".* is not UTF-8, so it is left out"},
      {"no identifier", {string, "x"}, std::nullopt, ".* is not an identifier .*"},
  }));
  INFO(test.name);
  auto device = card("a", "chip-0");
  device.attributes[test.name] = test.given;
  const auto scan = validated({.devices = {device}}, "/nonexistent");
  const auto& attributes = scan.devices.at(0).attributes;
  REQUIRE(attributes.contains(test.name) == test.published.has_value());
  if (test.published) CHECK(attributes.at(test.name).text == test.published);
  CHECK_THAT(join(scan.problems), Catch::Matchers::Matches(test.problem));
}

TEST_CASE("a device keeps 32 values, and its capacities and standard attributes come first") {
  auto device = card("a", "chip-0", "0000:04:00.0");
  device.capacities["memory"] = 1;
  for (int i = 0; i < 40; ++i) device.attributes["a" + std::to_string(i)] = {};
  const auto scan = validated({.devices = {device}}, "/nonexistent");
  CHECK(scan.devices.at(0).capacities.size() == 1);
  CHECK(scan.devices.at(0).attributes.size() == 31);
  CHECK(scan.devices.at(0).attributes.contains("resource.kubernetes.io/pciBusID"));
  CHECK(scan.problems.size() == 10);
}

TEST_CASE("a device that keeps relapsing has to stay healthy for longer, up to a limit") {
  HealthDamper damper;
  HealthReport shown;
  TimePoint now;
  const auto time_to_recover = [&] {
    damper.update(shown, {Health::unhealthy}, now);
    REQUIRE(shown.health == Health::unhealthy);
    const auto start = now;
    now = damper.update(shown, {}, now);
    REQUIRE(shown.health == Health::unhealthy);
    damper.update(shown, {}, now);
    REQUIRE(shown.health == Health::healthy);
    return (now - start) / 1ms;
  };
  for (const int expected : {250, 500, 1000, 2000, 4000, 5000, 5000})
    CHECK(time_to_recover() == expected);
  now += 2min;
  CHECK(time_to_recover() == 250);
}

TEST_CASE("versions are brought to semver where their meaning is plain") {
  const TextMap normalized{
      {"1.2.3", "1.2.3"},       {"v1.2", "1.2.0"},
      {"19.6.0.1", "19.6.0+1"}, {"2025.04.0-dev2+0e9e56a", "2025.4.0-dev2+0e9e56a"},
      {"1.0.0-01", "1.0.0-1"},  {"1.2.3.4+x", "1.2.3+4.x"}};
  for (const auto& [given, expected] : normalized) CHECK(to_semver(given) == expected);
  for (const auto* invalid : {"", "abc", "1..2", "1.2.3-", "1.2.3-a_b", "99999999999999999999"}) {
    CHECK_FALSE(to_semver(invalid));
  }
}

}  // namespace
}  // namespace polydra::core
