#include "core/claims/store/ledger.hpp"

#include <rapidcheck.h>
#include <rapidcheck/state.h>

#include <array>
#include <fstream>

#include "core/model/state/checksums.hpp"
#include "unit/catch.hpp"
#include "unit/temporary_dir.hpp"

namespace polydra::core {
namespace {

using Catch::Matchers::ContainsSubstring;

/// Two agents' views of one state directory.
struct Ledgers {
  Ledgers() {
    for (int agent : {0, 1}) restart(agent);
  }
  [[nodiscard]] DriverFiles files() const { return {root.path, "driver"}; }
  [[nodiscard]] fs::path file(const std::string& uid) const {
    return Ledger(files(), "boot").file_of(uid);
  }
  [[nodiscard]] std::size_t file_count() const { return list_directory(files().records()).size(); }
  [[nodiscard]] std::string lines_of(const std::string& uid) const {
    const auto content = read_required_file(file(uid), mib);
    return content.substr(0, content.rfind('\n') + 1);
  }
  void restart(int agent) { agents.at(agent) = std::make_unique<Ledger>(files(), "boot"); }

  const TemporaryDir root;
  std::array<std::unique_ptr<Ledger>, 2> agents;
};

// Chips 0 to 3, and two boards (4 and 5) that are each made of two of them.
std::set<int> chips_of(int device) {
  return device < 4 ? std::set{device} : std::set{(device - 4) * 2, (device - 4) * 2 + 1};
}

Record record_of(const std::string& uid, int device, bool admin = false) {
  HeldDevice held{.name = fmt::format("d{}", device),
                  .hardware_id = fmt::format("id{}", device),
                  .admin = admin};
  for (const int chip : chips_of(device)) held.consumes[fmt::format("set/{}", chip)] = 1;
  return {.claim = {uid, "ns", "name-" + uid}, .devices = {held}, .boot_id = "boot"};
}

struct ModelEntry {
  int device = 0;
  bool admin = false;
  Phase phase = Phase::reserved;
};
using Model = std::map<std::string, ModelEntry>;

struct Step : rc::state::Command<Model, Ledgers> {
  enum Kind {
    reserve,
    prepare,
    release,
    sync_release,
    erase,
    restart,
    tear_last_line,
    leave_staging_file,
    kinds
  };
  int kind = *rc::gen::weightedOneOf<int>({{1, rc::gen::just<int>(reserve)}, {2, within(kinds)}});
  int agent = *within(2);
  std::string uid = fmt::format("u{}", *within(6));
  int device = *within(6);
  bool admin = *within(5) == 0;

  static rc::Gen<int> within(int limit) { return rc::gen::resize(100, rc::gen::inRange(0, limit)); }

  [[nodiscard]] bool is_free(const Model& model) const {
    for (const auto& [holder, entry] : model) {
      for (const int chip : chips_of(entry.device)) {
        if (!admin && !entry.admin && chips_of(device).contains(chip)) return false;
      }
    }
    return true;
  }

  void checkPreconditions(const Model& model) const override {
    if (kind == reserve) RC_PRE(!model.contains(uid));
    if (kind == tear_last_line) RC_PRE(model.contains(uid));
  }

  void apply(Model& model) const override {
    if (kind == reserve && is_free(model)) model[uid] = {device, admin};
    if (kind == erase) model.erase(uid);
    if (!model.contains(uid)) return;
    if (kind == prepare && model[uid].phase != Phase::released) model[uid].phase = Phase::prepared;
    if (kind == release) model[uid].phase = Phase::released;
  }

  void act(const Model& before, Ledgers& real) const {
    auto& ledger = *real.agents.at(agent);
    const bool exists = before.contains(uid);
    if (kind == reserve && is_free(before)) ledger.reserve(record_of(uid, device, admin), {});
    if (kind == reserve && !is_free(before)) {
      RC_ASSERT_THROWS_AS(ledger.reserve(record_of(uid, device, admin), {}), DeviceBusy);
    }
    if (kind == prepare) {
      RC_ASSERT(ledger.mark_prepared(uid) == (exists && before.at(uid).phase != Phase::released));
    }
    if (kind == release) RC_ASSERT(ledger.mark_released(uid) == exists);
    if (kind == sync_release) ledger.sync_release(uid);
    if (kind == erase) ledger.erase(uid);
    // What a process that is killed in the middle of a write leaves behind.
    if (kind == tear_last_line) {
      const auto path = real.file(uid);
      write_at(open_or_create(path), "1234abcd {\"pha", real.lines_of(uid).size(), path);
    }
    if (kind == leave_staging_file)
      std::ofstream(real.files().records() / "0.record.tmp") << "half";
    if (kind >= restart) real.restart(agent);
  }

  void run(const Model& before, Ledgers& real) const override {
    act(before, real);
    std::vector<Record> expected;
    for (const auto& [holder, entry] : nextState(before)) {
      expected.emplace_back(record_of(holder, entry.device, entry.admin)).phase = entry.phase;
    }
    // Only the acting agent looks, so that the other falls behind by many steps.
    const bool matches = real.agents.at(agent)->all() == expected;
    RC_ASSERT(matches);
    RC_ASSERT(!fs::exists(real.files().damaged()));
  }

  void show(std::ostream& out) const override {
    out << fmt::format("kind {} by agent {}: {} device {} admin {}", kind, agent, uid, device,
                       admin);
  }
};

TEST_CASE("two agents' ledgers follow the model through any history") {
  CHECK(rc::check([] {
    Ledgers real;
    rc::state::check(Model(), real, rc::state::gen::execOneOfWithArgs<Step>());
  }));
}

TEST_CASE_METHOD(Ledgers, "a refusal names the holder, and the device that is in the way") {
  agents[0]->reserve(record_of("first", 4), {});
  CHECK_THROWS_WITH(agents[1]->reserve(record_of("second", 1), {}),
                    ContainsSubstring("d1 overlaps d4, which is held by claim ns/name-first"));
}

TEST_CASE_METHOD(Ledgers, "a device reserved before it had partitions still blocks them") {
  auto whole = record_of("whole", 4);
  whole.devices[0].consumes.clear();
  agents[0]->reserve(whole, {});
  CHECK_THROWS_AS(
      agents[0]->reserve(record_of("part", 0), {{"set/0", {1, {{"d4", 1}, {"d0", 1}}}}}),
      DeviceBusy);
}

TEST_CASE_METHOD(Ledgers, "a counter admits consumers up to its total") {
  const CounterUses two{{"set/0", {2}}};
  const auto consumer = [](const std::string& uid) {
    return Record{{uid}, {{.name = uid, .hardware_id = uid, .consumes = {{"set/0", 1}}}}};
  };
  agents[0]->reserve(consumer("a"), two);
  agents[0]->reserve(consumer("b"), two);
  CHECK_THROWS_AS(agents[0]->reserve(consumer("c"), two), DeviceBusy);
}

TEST_CASE_METHOD(Ledgers,
                 "changing any one byte of a record harms no other, and frees no device quietly") {
  agents[0]->reserve(record_of("good", 0), {});
  agents[0]->reserve(record_of("hit", 1), {});
  agents[0]->mark_prepared("hit");
  const auto intact = lines_of("hit");
  const auto path = file("hit");
  // The last byte is the newline, whose loss is a torn write.
  for (std::size_t i = 0; i + 1 < intact.size(); i += 3) {
    auto bytes = intact;
    bytes[i] ^= 1;
    std::ofstream(path) << bytes;
    restart(0);
    const auto hit = agents[0]->find("hit");
    REQUIRE(agents[0]->find("good") == record_of("good", 0));
    REQUIRE((!hit || hit->phase == Phase::prepared));
    REQUIRE(fs::remove_all(files().damaged()) == 2);
  }
}

TEST_CASE_METHOD(Ledgers, "a record's file is named after its claim, and goes with it") {
  agents[0]->reserve(record_of("first", 4), {});
  CHECK(list_directory(files().records()) == std::vector<std::string>{"first.record"});
  agents[1]->erase("first");
  CHECK(file_count() == 0);
}

TEST_CASE_METHOD(Ledgers, "the files of an earlier release are migrated, whatever their names") {
  const auto as_released = [&](const std::string& name, std::string text) {
    text.resize(4096, ' ');
    replace_file(files().records() / (name + ".record"), text, Sync::no);
  };
  as_released("00c0ffee", record_line(record_of("a", 0)));
  as_released("a", add_checksum(R"({"format":1,"spare":true})"));
  as_released("b", record_line(record_of("c", 2)));
  as_released("c", record_line(record_of("b", 1)));
  std::vector expected{record_of("a", 0), record_of("b", 1), record_of("c", 2)};
  CHECK(agents[0]->all() == expected);
  CHECK(list_directory(files().records()) ==
        std::vector<std::string>{"a.record", "b.record", "c.record"});

  agents[0]->mark_prepared("a");
  agents[0]->erase("c");
  expected[0].phase = Phase::prepared;
  expected.pop_back();
  CHECK(agents[1]->all() == expected);
  CHECK(!fs::exists(files().damaged()));
}

TEST_CASE_METHOD(Ledgers, "a file that cannot be migrated is used under its old name") {
  const auto old_file = files().records() / "00c0ffee.record";
  replace_file(old_file, record_line(record_of("a", 0)), Sync::no);
  RecordFiles store(files());
  const auto stored = store.load("boot", [] { throw Error("the disk is full"); });
  REQUIRE(stored.records.contains("a"));
  CHECK(store.path_of("a") == old_file);
  store.remove("a");
  CHECK(file_count() == 0);
}

TEST_CASE_METHOD(Ledgers, "a record keeps every member") {
  Record record{{"big", "ns", "name"},
                {{"d",
                  "id",
                  "r",
                  true,
                  "s",
                  {{"k", "\"\n\u00e9"}},
                  {{"m", "1"}},
                  {{"c", -2}},
                  {{"a/b=c", "f", true}}}},
                {"pod"},
                Origin::adopted,
                Phase::reserved,
                "boot"};
  agents[0]->reserve(record, {});
  CHECK(agents[1]->find("big") == record);
  agents[1]->mark_prepared("big");
  record.phase = Phase::prepared;
  CHECK(agents[0]->find("big") == record);
  agents[0]->erase("big");
  CHECK(agents[1]->empty());
  CHECK(!fs::exists(files().damaged()));
}

TEST_CASE_METHOD(Ledgers,
                 "a released record that outlived its erasing yields to the claim's new one") {
  agents[0]->reserve(record_of("again", 0), {});
  agents[0]->mark_released("again");
  const auto released = lines_of("again");
  agents[0]->erase("again");
  agents[0]->reserve(record_of("again", 1), {});
  std::ofstream(files().records() / GENERATE("+first.record", "~last.record")) << released;
  restart(0);
  CHECK(agents[0]->all() == std::vector{record_of("again", 1)});
  agents[0]->erase("again");
  CHECK(agents[1]->empty());
}

TEST_CASE_METHOD(Ledgers, "a running agent restores state that was deleted under it") {
  agents[0]->reserve(record_of("kept", 0), {});
  SECTION("the whole directory, at its next use") {
    fs::remove_all(root.path);
    CHECK_THROWS_AS(agents[0]->reserve(record_of("other", 0), {}), DeviceBusy);
  }
  SECTION("one record, at its audit") {
    fs::remove(file("kept"));
    agents[0]->audit();
  }
  SECTION("one whose file an agent of an earlier release has reused") {
    std::ofstream(file("kept")) << record_line(record_of("other", 1));
    agents[0]->audit();
    CHECK(agents[1]->find("other") == record_of("other", 1));
  }
  CHECK(agents[1]->find("kept") == record_of("kept", 0));
}

}  // namespace
}  // namespace polydra::core
