// Chips that come, go and fail.
#include <polydra/common/files.hpp>

#include "tpu/rules/health.hpp"
#include "tpu/rules/machine.hpp"
#include "tpu/rules/metadata.hpp"
#include "tpu/rules/persisted_state.hpp"
#include "unit/backends/tpu/fixtures.hpp"
#include "unit/catch.hpp"

namespace polydra::tpu::testing {
namespace {

std::vector<int> present_indexes(const Machine& machine) {
  std::vector<int> indexes;
  for (const auto& slot : machine.slots) {
    if (slot.has_nodes()) indexes.push_back(slot.index);
  }
  return indexes;
}

Source v4() { return settings({.accelerator = "tpu-v4-podslice"}); }

TEST_CASE("tpu: chips are ordered by PCI address, and nodes without one by number") {
  auto hardware = host_of("v6e", 4, 8);
  std::swap(hardware.chips[0].number, hardware.chips[3].number);
  const auto machine = machine_of(hardware);
  for (int index = 0; index < 4; ++index) {
    CHECK(machine.at_index(index)->record.id == hardware.chips.at(index).id);
  }
  CHECK(table_of(bare_nodes({10, 9})).records.front().id == "accel9");
}

TEST_CASE("tpu: a stored order is kept, even if it is not that of the addresses") {
  const auto hardware = host_of("v6e", 4);
  auto stored = table_of(hardware);
  std::swap(stored.records[0], stored.records[3]);
  CHECK(machine_of(hardware, {}, stored).at_index(0)->record.id == hardware.chips[3].id);
}

TEST_CASE("tpu: a function that was stored as a chip is not reported as lost") {
  const auto hardware = host_of("tpu7x", 4);
  auto stored = table_of(hardware);
  stored.records.push_back({.id = "0000:00:04.1", .has_address = true});
  CHECK(table_of(hardware, stored) == table_of(hardware));
}

TEST_CASE("tpu: each chip has a UUID of its own") {
  const auto uuid = chip_uuid("node-1", "0000:00:04.0");
  // Claims may select by it, so it must not change between releases.
  CHECK(uuid == "tpu-04dd4f20-1c3d-891c-ac04-b5dd5a72085d");
  CHECK(uuid != chip_uuid("node-1", "0000:00:05.0"));
  CHECK(uuid != chip_uuid("node-2", "0000:00:04.0"));
}

TEST_CASE("tpu: a lost chip changes nothing about the others") {
  for (const auto& whole : {host_of("v4", 4), host_of("v4", 4, 8), bare_nodes({0, 1, 2, 3})}) {
    for (const auto& remembered : {ChipTable{}, table_of(whole)}) {
      const auto machine = machine_of(without_chip(whole, 1), {v4()}, remembered);
      CHECK(machine.slice.chip_count == 4);
      CHECK(machine.slice.topology == "2x2");
      CHECK(present_indexes(machine) == std::vector{0, 2, 3});
    }
  }
  CHECK(present_indexes(machine_of(without_chip(host_of("tpu7x", 4), 1))) == std::vector{0, 2, 3});
  const auto half = machine_of(host_of("v6e", 4), {}, table_of(host_of("v6e", 8)));
  CHECK(half.slice.topology == "2x4");
}

TEST_CASE("tpu: chips are not paired when there is no telling which one is missing") {
  const auto machine = machine_of(bare_nodes({0, 4, 9}), {v4()});
  CHECK_FALSE(why_unusable(machine, {0}));
  CHECK(why_unusable(machine, {0, 1}));
}

TEST_CASE("tpu: three nodes made by hand are a host without a topology") {
  const auto machine = machine_of(bare_nodes({0, 1, 2}), {v4()});
  CHECK(machine.slice.chip_count == 3);
  CHECK(host_variables(machine, "") == Variables{{"TPU_SKIP_MDS_QUERY", "true"}});
  CHECK_FALSE(why_unusable(machine, {0, 1, 2}));
}

TEST_CASE("tpu: the table follows a host that really changed") {
  const auto eight = table_of(host_of("v6e", 8));
  CHECK(updated(eight, host_of("v6e", 4), 4, 0).records.size() == 4);
  CHECK(table_of(host_of("v5p", 4), eight).records.size() == 4);
  CHECK(table_of(host_of("v6e", 8), table_of(host_of("v6e", 4))).records.size() == 8);

  auto repaired = host_of("v6e", 8);
  repaired.chips[2].id = repaired.chips[2].pci_address = "0000:00:1f.0";
  const auto table = table_of(repaired, eight);
  CHECK(table.records.size() == 8);
  CHECK(table.records.at(2).id == "0000:00:1f.0");
}

TEST_CASE("tpu: a node that outlived its chip is no new chip") {
  CHECK(without_stale_nodes(bare_nodes({0}), table_of(host_of("v4", 1))).chips.empty());
  CHECK(without_stale_nodes(bare_nodes({0}), table_of(bare_nodes({0}))).chips.size() == 1);
}

TEST_CASE("tpu: each fault is blamed on its chip alone") {
  auto hardware = host_of("tpu7x", 4);
  const auto before = table_of(hardware);
  auto& chip = hardware.chips[2];
  const auto id = chip.id;
  const auto expect = [&](Health health, const std::string& words) {
    const auto faults = diagnose(machine_of(hardware, {}, before), {.fatal_error_seconds = 60});
    REQUIRE(faults.size() == 1);
    CHECK(faults[0].chip_id == id);
    CHECK(faults[0].health == health);
    CHECK_THAT(faults[0].reason, mentions(words));
  };

  SECTION("gone") {
    hardware = without_chip(hardware, 2);
    expect(Health::unhealthy, "gone from the PCI bus");
  }
  SECTION("half gone") {
    chip.functions = 1;
    expect(Health::unhealthy, "a function of");
  }
  SECTION("unbound") {
    chip.driver.clear();
    expect(Health::unhealthy, "no kernel driver");
  }
  SECTION("taken by another driver") {
    chip.driver = "pci-stub";
    expect(Health::unhealthy, "pci-stub");
  }
  SECTION("without a node") {
    chip.nodes.clear();
    expect(Health::unhealthy, "/dev/vfio/4");
  }
  SECTION("fatal error") {
    chip.fatal_errors = 1;
    expect(Health::unhealthy, "AER");
  }
  SECTION("dead") {
    chip.status = "DEAD";
    expect(Health::unhealthy, "DEAD");
  }
  SECTION("lame") {
    chip.status = "LAMED";
    expect(Health::degraded, "LAMED");
  }
}

TEST_CASE("tpu: what sysfs never showed means nothing") {
  CHECK(diagnose(machine_of(bare_nodes({0, 1, 2, 3}), {v4()}), {}).empty());
}

TEST_CASE("tpu: a fatal error counts until the chip is quiet or probed afresh") {
  auto hardware = host_of("v6e", 1);
  ChipTable table;
  const auto is_unhealthy = [&](std::optional<std::int64_t> errors, std::int64_t now) {
    hardware.chips[0].fatal_errors = errors;
    // Through the saved form, as after a restart.
    table = parse_state(to_text({updated(table, hardware, std::nullopt, now)})).table;
    return !diagnose(assemble({}, hardware, table), {now, 60}).empty();
  };
  CHECK_FALSE(is_unhealthy(3, 1000));
  CHECK_FALSE(is_unhealthy(std::nullopt, 1005));
  CHECK(is_unhealthy(4, 1010));
  CHECK(is_unhealthy(4, 1069));
  CHECK_FALSE(is_unhealthy(4, 1070));
  CHECK(is_unhealthy(5, 1080));
  CHECK_FALSE(is_unhealthy(0, 1081));
}

TEST_CASE("tpu: a notice, or an unseen part of an indivisible host, degrades every chip") {
  const auto noticed = diagnose(machine_of(host_of("v6e", 4)), {.notice = "preempted"});
  REQUIRE(noticed.size() == 4);
  CHECK(noticed[3].health == Health::degraded);

  const auto three = without_chip(host_of("v6e", 4), 3);
  CHECK(diagnose(machine_of(three, {settings({.topology = "4x4"})}), {}).size() == 4);
}

TEST_CASE("tpu: a chip that never had a node is missing, and one that lost it is not") {
  const auto whole = host_of("v6e", 4, 8);
  CHECK(find_missing_chips(machine_of(without_chip(whole, 2), {}, table_of(whole))).empty());

  const auto unseen = machine_of(without_chip(whole, 2));
  CHECK(find_missing_chips(unseen).at(0).name == "missing-2");
  const auto faults = diagnose(unseen, {});
  REQUIRE(faults.size() == 1);
  CHECK(faults[0].chip_id == find_missing_chips(unseen).at(0).id);

  auto nodeless = whole;
  nodeless.chips[2].nodes.clear();
  const auto missing = find_missing_chips(machine_of(nodeless)).at(0);
  CHECK(missing.name == "10");
  CHECK(missing.id == whole.chips[2].id);
}

TEST_CASE("tpu: the slice's description is lost only if no source gives it any more") {
  const LastAnswers answers{{"first", {.topology = "4x4"}}};
  const auto sources = [](std::optional<Facts> first, const Facts& second) {
    return std::vector<Source>{{"A", std::move(first), "first"}, {"B", second, "second"}};
  };
  CHECK(lost_slice_description(sources(Facts{}, {}), answers));
  CHECK_FALSE(lost_slice_description(sources(Facts{}, {.topology = "2x2"}), answers));
  CHECK_FALSE(lost_slice_description(sources(std::nullopt, {}), answers));
  CHECK_FALSE(lost_slice_description(sources(Facts{}, {}), {}));
}

TEST_CASE("tpu: what a source last said stands in while it is silent") {
  PersistedState state{.table = table_of(host_of("tpu7x", 4))};
  std::vector<Source> sources{{"A", Facts{.topology = "4x4x4"}, "server"},
                              {"B", std::nullopt, "labels"}};
  apply_last_answers(sources, state.answers);
  auto restarted = parse_state(to_text(state));
  CHECK(restarted == state);

  sources[0].facts.reset();
  apply_last_answers(sources, restarted.answers);
  CHECK(sources[0].facts.value().topology == "4x4x4");
  CHECK_FALSE(sources[1].facts);
}

TEST_CASE("tpu: host.json is read and written as release 0.1.0 wrote it") {
  const auto text = common::read_file(TEST_DATA "/tpu-host-0.1.0.json").value();
  auto state = parse_state(text);
  CHECK(to_text(state) == text);
  CHECK(state.table.records.at(3).id == "0000:00:07.0");

  // No source answers, so all of the facts come from the file.
  auto sources = metadata_sources({});
  sources.push_back({"the labels", std::nullopt, stored_key::node_labels});
  apply_last_answers(sources, state.answers);
  CHECK(sources.at(0).facts.value().accelerator == "tpu-v6e-slice");
  CHECK(sources.at(1).facts.value().topology == "4x4");
  CHECK(sources.at(2).facts.value().worker_id == "2");
  CHECK(sources.at(3).facts.value().ici_resiliency == "false");
}

TEST_CASE("tpu: damaged state is refused, and unknown members are not") {
  for (const char* text : {"", "[]", R"({"chips":[{"id":3}],"answers":{}})",
                           R"({"chips":[{"id":"a"},{"id":"a"}],"answers":{}})",
                           R"({"chips":[{"id":"a","first_number":-1}],"answers":{}})",
                           R"({"chips":[{"id":"a","first_number":4294967295}],"answers":{}})"}) {
    CHECK_THROWS_AS(parse_state(text), std::runtime_error);
  }
  CHECK(parse_state(R"({"chips":[{"id":"a","new":1}],"answers":{}})").table.records.size() == 1);
}

}  // namespace
}  // namespace polydra::tpu::testing
