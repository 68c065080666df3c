// The state table of docs/architecture.md: what each actor does with a record in each state.
#include <array>

#include "core/base/json.hpp"
#include "core/base/text.hpp"
#include "core/claims/prepare/claim_service.hpp"
#include "core/claims/repair/cleanup.hpp"
#include "core/claims/repair/orphan_claims.hpp"
#include "core/claims/repair/spec_repair.hpp"
#include "unit/catch.hpp"
#include "unit/temporary_dir.hpp"

namespace polydra::core {
namespace {

using Catch::Matchers::ContainsSubstring;

class RecordingBackend final : public BackendApi {
 public:
  [[nodiscard]] const std::string& name() const override { return description_.driver_name; }
  [[nodiscard]] const Description& description() const override { return description_; }

  ClaimEdits edits(const ClaimDevices& held) override {
    if (failing == "edits") throw Error("edits failed");
    ClaimEdits edits;
    for (const auto& device : held.devices) {
      edits.devices.push_back({.env = {{"CHIP", device.name}}});
      edits.requests[device.request] = {};
    }
    return edits;
  }
  void prepare(const ClaimDevices& held) override { act("prepare", held); }
  void unprepare(const ClaimDevices& held) override { act("unprepare", held); }

  std::vector<ClaimDevices> adopt() override { return {}; }
  std::vector<Reading> telemetry(const std::vector<Usage>& /*usages*/) override { return {}; }
  TextMap labels() override { return {}; }
  std::int64_t affinity(const std::vector<std::string>& /*hardware_ids*/) override { return 0; }
  std::optional<std::string> exit_reason() override { return std::nullopt; }
  std::set<MessageKind> suspects() override { return {}; }

  std::string failing;
  std::function<void()> during_prepare = [] {};
  /// The calls that change hardware, such as "prepare chip-0".
  std::vector<std::string> calls;

 private:
  void act(const std::string& call, const ClaimDevices& held) {
    calls.push_back(call + " " + held.devices.at(0).name);
    if (call == "prepare") during_prepare();
    if (failing == call) throw Error("{} failed", call);
  }

  Description description_{.driver_name = "driver", .calls = {"prepare", "unprepare"}};
};

enum class InApi { allocated, reallocated, deleted, unreachable };

struct FixedApi final : ClaimReader {
  std::optional<Claim> claim(const ClaimRef& ref, const CallContext& /*call*/) override {
    if (state == InApi::unreachable) throw Error("the API server is down");
    if (state == InApi::deleted) return std::nullopt;
    const auto* chip = state == InApi::reallocated ? "chip-1" : "chip-0";
    return Claim{ref, true, {{"chips", "driver", "node", chip}}};
  }
  std::optional<Claim> claim_by_uid(const std::string& uid, const CallContext& call) override {
    return claim({uid, "team", "claim"}, call);
  }
  RequestsByContainer requests_in_pod(const ClaimRef& /*ref*/, const std::string& /*pod*/,
                                      const CallContext& /*call*/) override {
    return {};
  }

  InApi state = InApi::allocated;
};

enum class InCheckpoint { no_file, damaged_file, absent, prepared };

/// The state of the claim "uid", which is allocated chip-0, and of the world around it.
struct State {
  /// Nothing for no record.
  std::optional<Phase> phase{};
  bool earlier_boot = false;
  Origin origin = Origin::claim;
  bool has_spec = false;
  InCheckpoint kubelet = InCheckpoint::no_file;
  InApi api = InApi::allocated;
  /// The backend's call that fails, or "down".
  std::string backend{};
  /// Another claim's record holds chip-0 too.
  bool rival = false;
  bool chip_vanished = false;
};

struct Transition {
  std::string name;
  State before;
  /// The record's phase, with "+spec" if the claim has a CDI spec.
  std::string after;
  std::string backend_calls{};
  /// Part of the error that the kubelet gets.
  std::string error{};
};

struct Node {
  explicit Node(const State& state) {
    scan(state.chip_vanished);
    backend->failing = state.backend;
    if (state.backend != "down") slot.fill(backend);
    api.state = state.api;
    Record record{ref, {{"chip-0", "id-0", "chips"}}, {}, state.origin};
    record.phase = state.phase.value_or(Phase::reserved);
    record.boot_id = state.earlier_boot ? "earlier" : "now";
    if (state.phase) ledger.put(record);
    if (state.has_spec) specs.write(record, specs.render(record, {{{}}, {{"chips", {}}}}));
    if (state.rival)
      ledger.put({{"rival"}, record.devices, {}, Origin::claim, Phase::prepared, "now"});
    write_checkpoint(state.kubelet);
  }

  void scan(bool chip_vanished) {
    const Device first{"id-0", "chip-0"};
    const Device second{"id-1", "chip-1"};
    inventory.offer({});
    inventory.apply({{first, second}}, {}, {});
    if (chip_vanished) inventory.apply({{second}}, {}, {});
  }

  void write_checkpoint(InCheckpoint state) const {
    if (state == InCheckpoint::no_file) return;
    const auto data = state == InCheckpoint::absent
                          ? R"({"ClaimInfoStateList":[]})"
                          : R"({"ClaimInfoStateList":[{"ClaimUID":"uid","DriverState":
                                {"driver":{"Devices":[{"DeviceName":"chip-0"}]}}}]})";
    replace_file(kubelet_state_file(root.path),
                 to_text({{"Data", state == InCheckpoint::damaged_file ? "{" : data}}), Sync::no);
  }

  void expect(const Transition& transition, const std::string& error = "") {
    const auto record = ledger.find("uid");
    constexpr std::array names{"reserved", "prepared", "released"};
    std::string state = record ? names.at(static_cast<std::size_t>(record->phase)) : "none";
    if (fs::exists(specs.path_of("uid"))) state += "+spec";
    CHECK(state == transition.after);
    CHECK(join(backend->calls) == transition.backend_calls);
    CHECK(error.empty() == transition.error.empty());
    CHECK_THAT(error, ContainsSubstring(transition.error));
  }

  const ClaimRef ref{"uid", "team", "claim"};
  const TemporaryDir root;
  const std::string driver = "driver";
  const Config config{
      .node_name = "node", .kubernetes = {.kubelet_dir = root.path}, .timeouts = {.prepare = 30s}};
  const DriverFiles files{root.path, driver};
  const std::shared_ptr<RecordingBackend> backend = std::make_shared<RecordingBackend>();
  BackendSlot slot;
  FixedApi api;
  Inventory inventory{files, 1h, [](const auto&, const auto&) {}};
  Ledger ledger{files, "now"};
  ClaimSpecs specs{root.path / "cdi", driver, "node"};
  DeviceMetadata metadata{root.path, driver, "node"};
  const ClaimContext context{
      {config, driver, files, inventory, slot, nullptr}, ledger, specs, metadata, &api};
  ClaimService service{context, {[] {}, [] {}, [](Verb, Duration, bool) {}}};
};

constexpr auto reserved = Phase::reserved;
constexpr auto prepared = Phase::prepared;
constexpr auto released = Phase::released;

TEST_CASE("prepare takes a claim from any state to prepared, or leaves no device set up") {
  const std::vector<Transition> table{
      {"a new claim", {}, "prepared+spec", "prepare chip-0"},
      {"a claim that is gone", {.api = InApi::deleted}, "none", "", "was not found"},
      {"a vanished chip", {.chip_vanished = true}, "none", "", "has vanished"},
      {"a chip that is held", {.rival = true}, "none", "", "is held by claim rival"},
      {"refused edits", {.backend = "edits"}, "none", "", "edits failed"},
      {"a failed prepare",
       {.backend = "prepare"},
       "none",
       "prepare chip-0, unprepare chip-0",
       "prepare failed"},
      {"a repeat", {.phase = prepared, .api = InApi::unreachable}, "prepared+spec"},
      {"a repeat while the backend is down",
       {.phase = prepared, .has_spec = true, .backend = "down"},
       "prepared+spec"},
      {"after a crash before the answer", {.phase = reserved}, "prepared+spec", "prepare chip-0"},
      {"after an answer that the record lacks",
       {.phase = reserved, .has_spec = true},
       "reserved+spec"},
      {"after an answer that only the kubelet recalls",
       {.phase = reserved, .kubelet = InCheckpoint::prepared},
       "reserved+spec"},
      {"after a reboot",
       {.phase = prepared, .earlier_boot = true, .api = InApi::unreachable},
       "prepared+spec",
       "prepare chip-0"},
      {"a failure after a reboot keeps the chip",
       {.phase = prepared, .earlier_boot = true, .backend = "prepare"},
       "prepared",
       "prepare chip-0",
       "prepare failed"},
      {"allocated anew before a reboot",
       {.phase = prepared, .earlier_boot = true, .api = InApi::reallocated},
       "prepared+spec",
       "unprepare chip-0, prepare chip-1"},
      {"allocated anew after the kubelet forgot it",
       {.phase = prepared, .kubelet = InCheckpoint::absent, .api = InApi::reallocated},
       "prepared+spec",
       "unprepare chip-0, prepare chip-1"},
      {"allocated anew while a container may run",
       {.phase = prepared, .kubelet = InCheckpoint::prepared, .api = InApi::reallocated},
       "prepared+spec"},
      {"with cleanup still owed",
       {.phase = released},
       "prepared+spec",
       "unprepare chip-0, prepare chip-0"},
      {"with cleanup that fails",
       {.phase = released, .backend = "unprepare"},
       "released",
       "unprepare chip-0",
       "unprepare failed"},
      {"a recovered record", {.phase = prepared, .origin = Origin::recovered}, "prepared+spec"},
      {"a recovered record of other chips",
       {.phase = prepared, .origin = Origin::recovered, .api = InApi::reallocated},
       "prepared",
       "",
       "now allocated other devices"},
  };
  for (const auto& transition : table) {
    INFO(transition.name);
    Node node(transition.before);
    const auto outcomes = node.service.prepare({node.ref}, after(30s), [] { return false; });
    node.expect(transition, outcomes.at("uid").error);
  }
}

TEST_CASE("a prepare that ends after its claim was released undoes its work") {
  Node node({});
  node.backend->during_prepare = [&] { node.ledger.mark_released("uid"); };
  const auto outcomes = node.service.prepare({node.ref}, after(30s), [] { return false; });
  node.expect({"", {}, "none", "prepare chip-0, unprepare chip-0", "was unprepared while"},
              outcomes.at("uid").error);
}

TEST_CASE("unprepare succeeds in any state, and keeps the record while cleanup is owed") {
  const std::vector<Transition> table{
      {"an unknown claim", {}, "none"},
      {"a spec without a record", {.has_spec = true}, "none"},
      {"a prepared claim",
       {.phase = prepared, .has_spec = true, .api = InApi::unreachable},
       "none",
       "unprepare chip-0"},
      {"half a prepare", {.phase = reserved}, "none", "unprepare chip-0"},
      {"a repeat", {.phase = released}, "none", "unprepare chip-0"},
      {"cleanup fails",
       {.phase = prepared, .has_spec = true, .backend = "unprepare"},
       "released",
       "unprepare chip-0"},
      {"the backend is down", {.phase = prepared, .has_spec = true, .backend = "down"}, "released"},
      {"a stale record of another claim's chip",
       {.phase = prepared, .origin = Origin::recovered, .rival = true},
       "none"},
  };
  for (const auto& transition : table) {
    INFO(transition.name);
    Node node(transition.before);
    node.expect(transition, node.service.unprepare({node.ref}, after(30s)).at("uid").error);
  }
}

TEST_CASE("the cleanup job finishes what was left unfinished, and nothing else") {
  const std::vector<Transition> table{
      {"a prepared claim", {.phase = prepared, .has_spec = true}, "prepared+spec"},
      {"an unanswered prepare", {.phase = reserved}, "none", "unprepare chip-0"},
      {"an answer that the spec proves", {.phase = reserved, .has_spec = true}, "prepared+spec"},
      {"an answer that the kubelet proves",
       {.phase = reserved, .kubelet = InCheckpoint::prepared},
       "prepared"},
      {"an answer that a power cut may have hidden",
       {.phase = reserved, .earlier_boot = true},
       "reserved"},
      {"a released claim", {.phase = released}, "none", "unprepare chip-0"},
      {"a release that a power cut brought back",
       {.phase = released, .earlier_boot = true, .rival = true},
       "none"},
      {"cleanup fails",
       {.phase = released, .backend = "unprepare"},
       "released",
       "unprepare chip-0"},
      {"the backend is down", {.phase = released, .backend = "down"}, "released"},
  };
  for (const auto& transition : table) {
    INFO(transition.name);
    Node node(transition.before);
    Tasks attempts;
    Cleanup cleanup(node.context, attempts, [] {});
    cleanup.step(Clock::now());
    attempts.wait();
    node.expect(transition);
  }
}

TEST_CASE("a chip is degraded while its cleanup is overdue") {
  Node node({.phase = released, .backend = "down"});
  Tasks attempts;
  Cleanup cleanup(node.context, attempts, [] {});
  const auto health_after_step = [&](TimePoint now) {
    cleanup.step(now);
    const auto health = node.inventory.snapshot()->find("chip-0")->health.health;
    attempts.wait();
    return health;
  };
  const auto start = Clock::now();
  CHECK(health_after_step(start) == Health::healthy);
  CHECK(health_after_step(start + 29s) == Health::healthy);
  node.slot.fill(node.backend);
  CHECK(health_after_step(start + 31s) == Health::degraded);
  CHECK(health_after_step(start + 32s) == Health::healthy);
}

TEST_CASE("an orphaned claim is released only if the API server and the node both say so") {
  const std::vector<Transition> table{
      {"deleted, and the kubelet lacks it",
       {.phase = prepared, .kubelet = InCheckpoint::absent, .api = InApi::deleted},
       "released"},
      {"deleted, and the node has rebooted",
       {.phase = prepared, .earlier_boot = true, .api = InApi::deleted},
       "released"},
      {"allocated other chips",
       {.phase = prepared, .earlier_boot = true, .api = InApi::reallocated},
       "released"},
      {"still allocated",
       {.phase = prepared, .earlier_boot = true, .kubelet = InCheckpoint::absent},
       "prepared"},
      {"the kubelet still has it",
       {.phase = prepared, .kubelet = InCheckpoint::prepared, .api = InApi::deleted},
       "prepared"},
      {"there is no checkpoint", {.phase = prepared, .api = InApi::deleted}, "prepared"},
      {"the checkpoint is damaged",
       {.phase = prepared, .kubelet = InCheckpoint::damaged_file, .api = InApi::deleted},
       "prepared"},
      {"the API server is away",
       {.phase = prepared, .earlier_boot = true, .api = InApi::unreachable},
       "prepared"},
      {"recovered and deleted, but perhaps in use",
       {.phase = prepared, .origin = Origin::recovered, .api = InApi::deleted},
       "prepared"},
  };
  for (const auto& transition : table) {
    INFO(transition.name);
    Node node(transition.before);
    OrphanClaimGc(node.context, [] {}).step({});
    node.expect(transition);
  }
}

TEST_CASE("a recovered record is completed from its claim") {
  Node node({.phase = prepared, .origin = Origin::recovered});
  OrphanClaimGc(node.context, [] {}).step({});
  CHECK(node.ledger.find("uid").value().origin == Origin::claim);
}

TEST_CASE("spec repair touches only the spec, and only that of a prepared claim") {
  const std::vector<Transition> table{
      {"a deleted spec", {.phase = prepared}, "prepared+spec"},
      {"a vanished chip", {.phase = prepared, .has_spec = true, .chip_vanished = true}, "prepared"},
      {"the backend is down",
       {.phase = prepared, .has_spec = true, .backend = "down"},
       "prepared+spec"},
      {"the backend refuses",
       {.phase = prepared, .has_spec = true, .backend = "edits"},
       "prepared+spec"},
      {"a recovered record lacks the parameters",
       {.phase = prepared, .origin = Origin::recovered},
       "prepared"},
      {"half a prepare", {.phase = reserved}, "reserved"},
      {"a released claim", {.phase = released}, "released"},
  };
  for (const auto& transition : table) {
    INFO(transition.name);
    Node node(transition.before);
    SpecRepair(node.context).step(Clock::now());
    node.expect(transition);
  }
}

}  // namespace
}  // namespace polydra::core
