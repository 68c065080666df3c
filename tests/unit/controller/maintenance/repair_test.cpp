#include "controller/maintenance/repair_decisions.hpp"
#include "unit/catch.hpp"
#include "unit/controller/maintenance/states.hpp"

namespace polydra::controller::maintenance {
namespace {

using Phase = RepairPhase;
using Outcome = MaintenanceOutcome;
using Texts = std::vector<std::string>;

constexpr RepairSettings settings{true, 1, 120, 1800, 600, 300, 86400, 10};
// Each repair has started, and entered its phase, at this time.
constexpr std::time_t start = 1'000'000;

Repair repair_in(Phase phase) {
  if (phase == Phase::none) return {"acme", "a"};
  return {.driver = "acme",
          .device = "a",
          .phase = phase,
          .started = start,
          .since = start,
          .covers = {"a", "b", "part"},
          .cordon_seen = phase != Phase::cordoning && phase != Phase::returned};
}

template <class Member, class Value>
Repair with(Repair repair, Member member, Value value) {
  repair.*member = value;
  return repair;
}

struct RepairCase {
  const char* name;
  Repair repair;
  /// Nothing if the slices are missing.
  std::optional<std::vector<DeviceState>> states;
  std::time_t elapsed;
  /// The next phase, and then the request or what else is to happen.
  const char* expected;
  RepairFacts facts{};
};

std::string outcome_of(const RepairCase& one) {
  const auto pool = pool_with(one.states.value_or(std::vector<DeviceState>()));
  auto facts = one.facts;
  facts.now = start + one.elapsed;
  facts.pool = one.states ? &pool : nullptr;
  const auto step = next_step(one.repair, facts, settings);
  std::string text = step.next.phase == Phase::none ? "none" : to_string(step.next.phase);
  if (const auto& request = step.request) {
    CHECK(request->automatic);
    text += fmt::format(", {} {}", to_string(request->action), request->device);
  }
  if (step.evicts) text += ", evicts";
  if (step.is_waiting) text += ", waits";
  if (!step.event.empty()) text += ", " + step.event;
  if (step.due != 0) text += fmt::format(", due at {}", step.due - start);
  return text;
}

void check_cases(const std::vector<RepairCase>& cases) {
  for (const auto& one : cases) {
    INFO(one.name);
    CHECK(outcome_of(one) == one.expected);
  }
}

RepairFacts answered(Outcome outcome) { return {.answer = MaintenanceAnswer{outcome}}; }
RepairFacts left(Texts holders) { return {.holders = std::move(holders)}; }

const RepairFacts slot{.has_free_slot = true};
const std::vector failed{chip("a", "unhealthy", start)};
const std::vector cordoned{by_repair(chip("a"))};
const std::vector recovered{by_repair(chip("a", "healthy"))};
const std::vector in_service{chip("a", "healthy")};
constexpr const char* given_up = "needs-person, cordon acme/a, RepairNeedsPerson";

TEST_CASE("repair: only a lasting fault that no person has dealt with starts one") {
  const auto none = repair_in(Phase::none);
  check_cases({
      {"lasting", none, failed, 120, "cordoning, cordon acme/a, RepairStarted", slot},
      {"recent", none, failed, 119, "none, waits, due at 120", slot},
      {"no slot", none, failed, 120, "none, waits"},
      {"in a rollout", none, failed, 120, "none", {.has_free_slot = true, .in_rollout = true}},
      {"a rollout begins", repair_in(Phase::checking), cordoned, 0, given_up, {.in_rollout = true}},
      {"no relapse in a rollout",
       repair_in(Phase::returned),
       failed,
       120,
       "returned",
       {.in_rollout = true}},
      {"too many have failed",
       none,
       failed,
       120,
       "none, waits",
       {.has_free_slot = true, .failed = 10}},
      {"degraded", none, {{chip("a", "degraded")}}, 0, "none", slot},
      {"unknown", none, {{chip("a", "unknown")}}, 0, "none", slot},
      {"excluded", none, {{excluded(chip("a"))}}, 0, "none", slot},
      {"a person's cordon", none, {{by_person(chip("a"), "part")}}, 0, "overruled", slot},
      {"in its board's repair", none, {{by_repair(chip("a"), "b")}}, 0, "none", slot},
      {"a cordon that lost its record", none, recovered, 0, "needs-person, RepairNeedsPerson"},
  });
}

TEST_CASE("repair: each phase leads to the next, or to a person") {
  const auto cordoning = repair_in(Phase::cordoning);
  const auto draining = repair_in(Phase::draining);
  const auto unseen = with(draining, &Repair::cordon_seen, false);
  const auto resetting = with(repair_in(Phase::resetting), &Repair::to_reset, Texts{"a"});
  const auto checking = repair_in(Phase::checking);
  const auto healthy = with(checking, &Repair::healthy_since, start + 10);
  const auto returning = repair_in(Phase::returning);
  check_cases({
      {"no answer yet", cordoning, failed, 5, "cordoning, due at 600"},
      {"no answer", cordoning, failed, 600, given_up},
      {"cordoned", cordoning, failed, 5, "draining", answered(Outcome::done)},
      {"the slices lag", unseen, failed, 5, "draining, due at 600"},
      {"a partition's slice lags",
       unseen,
       {{cordoned[0], over("part", {"a"})}},
       5,
       "draining, due at 1800"},
      {"the slices are missing", draining, {}, 5, "draining, due at 1800"},
      {"the slices show it", unseen, cordoned, 5, "draining, evicts"},
      {"a pod is left", draining, cordoned, 5, "draining, due at 1800", left({"pod"})},
      {"a pod stays", draining, cordoned, 1800, given_up, left({"pod"})},
      {"drained", draining, cordoned, 5, "resetting, reset acme/a", left({})},
      {"still unpreparing", resetting, cordoned, 5, "draining", answered(Outcome::in_use)},
      {"too soon to retry", with(draining, &Repair::retry_at, start + 7), cordoned, 5,
       "draining, due at 7", left({})},
      {"in use for good", resetting, cordoned, 1800, given_up, answered(Outcome::in_use)},
      {"cannot reset", resetting, cordoned, 5, given_up, answered(Outcome::cannot_reset)},
      {"the reset fails", resetting, cordoned, 5, given_up, answered(Outcome::failed)},
      {"reset", resetting, cordoned, 5, "checking", answered(Outcome::done)},
      {"the board's next chip", with(resetting, &Repair::to_reset, Texts{"a", "b"}), cordoned, 5,
       "resetting, reset acme/b", answered(Outcome::done)},
      {"not yet healthy", checking, cordoned, 599, "checking, due at 600"},
      {"never healthy", checking, cordoned, 600, given_up},
      {"only degraded", checking, {{by_repair(chip("a", "degraded"))}}, 600, given_up},
      {"the board's other chip",
       checking,
       {{recovered[0], by_repair(chip("b"), "a")}},
       600,
       given_up},
      {"healthy", checking, recovered, 10, "checking, due at 310"},
      {"fails during the check", healthy, cordoned, 20, given_up},
      {"missing slices are not health", healthy, {}, 310, "checking, due at 900"},
      {"stays healthy", healthy, recovered, 310, "returning, uncordon acme/a"},
      {"its tray has another fault",
       healthy,
       {{recovered[0], by_person(over("part", {"a", "z"}), "z")}},
       310,
       "returning, uncordon acme/a"},
      {"the uncordon is not shown", returning, recovered, 5, "returning, due at 600",
       answered(Outcome::done)},
      {"uncordoned", returning, in_service, 5, "returned, RepairSucceeded"},
  });
}

TEST_CASE("repair: a relapse is left for a person, and takes no slot") {
  const auto returned = repair_in(Phase::returned);
  const std::vector again{chip("a", "unhealthy", start + 50)};
  check_cases({
      {"in service", returned, in_service, 100, "returned, due at 86400"},
      {"the window ends", returned, in_service, 86400, "none"},
      {"a recent fault", returned, again, 100, "returned, due at 170"},
      {"a lasting fault", returned, again, 170, given_up},
      {"after the window", returned, {{chip("a", "unhealthy", start + 86401)}}, 90000, "none"},
      {"its cordon is on the way",
       with(repair_in(Phase::needs_person), &Repair::cordon_seen, false), again, 5, "needs-person"},
      {"it recovers by itself", repair_in(Phase::needs_person), recovered, 90000, "needs-person"},
  });
}

TEST_CASE("repair: a person's cordon or uncordon wins") {
  const std::vector taken_over{by_person(chip("a"))};
  for (const auto phase : {Phase::draining, Phase::resetting, Phase::checking}) {
    const auto* overruled = "overruled, RepairOverruled";
    check_cases({
        {"takes over", repair_in(phase), taken_over, 5, overruled},
        {"lifts", repair_in(phase), failed, 5, overruled},
        {"has just asked", repair_in(phase), cordoned, 5, overruled, {.person_asks = true}},
        {"the agent knows", repair_in(phase), cordoned, 5, overruled, answered(Outcome::not_ours)},
        {"cordons a partition",
         repair_in(phase),
         {{cordoned[0], by_person(over("part", {"a"}))}},
         5,
         given_up},
    });
  }
  check_cases({
      {"lifts it later", repair_in(Phase::needs_person), failed, 5, "overruled"},
      {"is not undone", repair_in(Phase::overruled), failed, 90000, "overruled", slot},
      {"until it is healthy", repair_in(Phase::overruled), in_service, 5, "none"},
      {"cordons a relapse", repair_in(Phase::returned), taken_over, 500, "overruled"},
  });
}

TEST_CASE("repair: a board is one repair") {
  const auto names = [](std::vector<DeviceState> states, const std::vector<Repair>& repairs = {}) {
    const auto pool = pool_with(std::move(states));
    Texts found;
    for (const auto* state : devices_without_record(pool, repairs)) found.push_back(state->name);
    return found;
  };
  const auto board = over("board", {"a", "b"});
  CHECK(names({chip("a"), over("part", {"a"})}) == Texts{"a"});
  CHECK(names({chip("a"), board}) == Texts{"a"});
  CHECK(names({chip("a"), chip("b"), board}) == Texts{"board"});
  CHECK(names({chip("a"), chip("b"), chip("c")}, {repair_in(Phase::draining)}) == Texts{"c"});

  auto facts = left({});
  auto pool = pool_with({by_repair(chip("a")), by_repair(chip("b"), "a")});
  facts.pool = &pool;
  CHECK(next_step(repair_in(Phase::draining), facts, settings).next.to_reset == Texts{"a", "b"});
  pool =
      pool_with({by_repair(chip("a"), "board"), by_repair(chip("b"), "board"), by_repair(board)});
  const auto whole = with(repair_in(Phase::draining), &Repair::device, "board");
  CHECK(next_step(whole, facts, settings).next.to_reset == Texts{"board"});
}

TEST_CASE("repair: its record and request are stored together, beside a person's request") {
  const MaintenanceRequest persons{"p", MaintenanceAction::cordon, "acme/a", "ana", "", start};
  Json node{
      {"metadata", {{"annotations", {{annotation_key(persons), annotation_value(persons)}}}}}};
  auto repair = repair_in(Phase::resetting);
  repair.request = "r";
  repair.to_reset = {"a"};
  repair.retry_at = repair.healthy_since = start + 1;
  repair.reason = "hung";
  auto request = persons;
  request.id = "r";
  request.automatic = true;
  node.merge_patch(repair_patch(RepairedNode::from(node), repair, request));
  const auto stored = RepairedNode::from(node);
  CHECK(stored.repairs == std::vector{repair});
  CHECK(stored.has_request_against(repair));
  CHECK_FALSE(stored.has_request_against(with(repair, &Repair::started, start + 1)));
  CHECK(core::maintenance_requests(parse_meta(node).annotations).requests.size() == 2);
  CHECK(parse_meta(node).label(repair_label) == "resetting");

  node.merge_patch(repair_patch(stored, {"acme", "a"}, {}));
  CHECK(parse_meta(node).annotations ==
        TextMap{{annotation_key(persons), annotation_value(persons)}});
  CHECK(parse_meta(node).labels.empty());
}

}  // namespace
}  // namespace polydra::controller::maintenance
