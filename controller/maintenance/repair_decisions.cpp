#include "controller/maintenance/repair_decisions.hpp"

namespace polydra::controller::maintenance {
namespace {

// The agent would cut a longer reason, which could then not be recognised in the slices.
constexpr std::size_t longest_cordon_reason = 250;

bool is_among(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

bool is_repairable(const DeviceState& state) { return is_unhealthy(state) && !state.excluded; }

bool has_cordon_of_person(const DeviceState& state) {
  return state.cordon && !state.cordon->automatic;
}

std::string health_text(const DeviceState& state) {
  return fmt::format("{} is {}{}{}", state.name,
                     state.health == "unknown" ? "of unknown health" : state.health,
                     state.reason.empty() ? "" : ": ", state.reason);
}

class RepairDecision {
 public:
  RepairDecision(const Repair& repair, const RepairFacts& facts, const RepairSettings& settings)
      : repair_(repair),
        facts_(facts),
        settings_(settings),
        pool_(facts.pool != nullptr && facts.pool->is_known() ? facts.pool : nullptr),
        cordon_(pool_ != nullptr ? pool_->own_cordon(repair.device) : nullptr) {}

  RepairStep decide() && {
    if (is_overruled()) {
      overrule();
    } else if (const auto obstacle = obstacle_from_person(); !obstacle.empty()) {
      give_up(obstacle);
    } else if (!facts_.in_rollout || repair_.phase >= Phase::needs_person ||
               repair_.phase == Phase::returning) {
      follow_phase();
    } else if (takes_slot(repair_.phase)) {
      give_up("a rollout has begun on its node");
    }
    return std::move(step_);
  }

 private:
  using Phase = RepairPhase;

  void follow_phase() {
    switch (repair_.phase) {
      case Phase::none:
        return consider_starting();
      case Phase::cordoning:
        return await_cordon();
      case Phase::draining:
        return drain();
      case Phase::resetting:
        return await_reset();
      case Phase::checking:
        return check();
      case Phase::returning:
        return await_return();
      case Phase::returned:
        return watch_for_relapse();
      case Phase::needs_person:
        return await_person();
      case Phase::overruled:
        return await_recovery();
    }
  }

  [[nodiscard]] bool is_overruled() const {
    if (!takes_slot(repair_.phase) && repair_.phase != Phase::needs_person) return false;
    const bool is_lifted = pool_ != nullptr && cordon_ == nullptr && repair_.cordon_seen &&
                           repair_.phase != Phase::returning;
    return facts_.person_asks || is_lifted || (cordon_ != nullptr && !cordon_->automatic) ||
           (facts_.answer && facts_.answer->outcome == MaintenanceOutcome::not_ours);
  }

  /// The agent guards only the cordon of the device itself, but a reset also hits its partitions.
  [[nodiscard]] std::string obstacle_from_person() const {
    if (pool_ == nullptr || !takes_slot(repair_.phase) || repair_.phase == Phase::returning)
      return "";
    for (const auto& state : pool_->states) {
      if (!is_among(repair_.covers, state.name)) continue;
      // A tray is also covered by the cordon of any other chip on it, which is no obstacle.
      const auto* cordon = pool_->own_cordon(state.name);
      if (cordon != nullptr && !cordon->automatic)
        return fmt::format("{}, which overlaps it, is {}", state.name,
                           cordon_text(state.name, *cordon));
      if (state.excluded && !state.secondary) return state.name + " has been excluded";
    }
    return "";
  }

  void consider_starting() {
    const auto* state = pool_ != nullptr ? pool_->find(repair_.device) : nullptr;
    if (state == nullptr) return;
    const auto begin = [&] {
      next().started = facts_.now;
      next().covers = state->chips;
      next().covers.push_back(state->name);
    };
    if (cordon_ != nullptr && cordon_->automatic) {
      begin();
      return adopt_cordon();
    }
    if (!is_repairable(*state)) return;
    // Without a record, the person's later uncordon would look like a new fault.
    if (has_cordon_of_person(*state)) {
      begin();
      return enter(Phase::overruled);
    }
    if (state->cordon) return;
    step_.is_waiting = !has_come(state->since + settings_.unhealthy_seconds) ||
                       !facts_.has_free_slot || facts_.failed >= settings_.max_failed;
    if (step_.is_waiting) return;
    begin();
    enter(Phase::cordoning);
    ask_for_cordon("automatic repair: " + health_text(*state));
    announce("RepairStarted", "is being repaired, since " + health_text(*state));
  }

  void await_cordon() {
    const auto* answer = successful_answer("cordon");
    if (answer == nullptr) return;
    enter(Phase::draining);
    next().covers = answer->covers;
  }

  void drain() {
    // An evicted pod's replacement could land on the device until the scheduler sees the cordon.
    if (cordon_ == nullptr || !pool_->shows_cordon(repair_.device, repair_.covers)) {
      // A person may have lifted the cordon before it was ever seen, so it is not set again.
      if (pool_ != nullptr && cordon_ == nullptr) {
        if (has_come(step_deadline())) overrule();
      } else if (has_come(drain_deadline())) {
        give_up("its ResourceSlices do not show its cordon; check the node's agent");
      }
      return;
    }
    next().cordon_seen = true;
    if (!facts_.holders) {
      step_.evicts = true;
    } else if (facts_.holders->empty()) {
      if (has_come(repair_.retry_at)) begin_reset();
    } else if (has_come(drain_deadline())) {
      give_up(fmt::format("it was not drained within {} s: {}", settings_.drain_seconds,
                          join(*facts_.holders, "; ")));
    }
  }

  void begin_reset() {
    auto& devices = next().to_reset;
    if (devices.empty()) {
      devices.push_back(repair_.device);
      // The cordon of one chip covers the others that can only be used together with it.
      const auto* named = pool_->find(repair_.device);
      for (const auto* chip : chips()) {
        if (is_unhealthy(*chip) && chip != named && !is_among(named->chips, chip->name))
          devices.push_back(chip->name);
      }
    }
    enter(Phase::resetting);
    ask(MaintenanceAction::reset, devices.front(), "automatic repair");
  }

  void await_reset() {
    // The kubelet may still be unpreparing, or a claim may have slipped past the drain.
    if (facts_.answer && facts_.answer->outcome == MaintenanceOutcome::in_use &&
        facts_.now < drain_deadline()) {
      enter(Phase::draining);
      // Each attempt is an Event, so they grow rarer.
      next().retry_at =
          facts_.now + std::clamp<std::time_t>((facts_.now - repair_.started) / 4, 2, 60);
      return;
    }
    if (successful_answer("reset") == nullptr) return;
    auto& devices = next().to_reset;
    if (!devices.empty()) devices.erase(devices.begin());
    enter(devices.empty() ? Phase::checking : Phase::resetting);
    if (!devices.empty()) ask(MaintenanceAction::reset, devices.front(), "automatic repair");
  }

  void check() {
    if (pool_ == nullptr) {
      if (has_come(step_deadline() + settings_.healthy_seconds))
        give_up("its health is not known, since its ResourceSlices are missing");
      return;
    }
    if (const auto* chip = worst_chip()) {
      const bool relapsed = repair_.healthy_since != 0 && is_unhealthy(*chip);
      next().healthy_since = 0;
      if (relapsed || has_come(step_deadline())) give_up("after its reset, " + health_text(*chip));
      return;
    }
    if (repair_.healthy_since == 0) next().healthy_since = facts_.now;
    if (!has_come(next().healthy_since + settings_.healthy_seconds)) return;
    enter(Phase::returning);
    ask(MaintenanceAction::uncordon, repair_.device, "");
  }

  void await_return() {
    if (pool_ != nullptr && cordon_ == nullptr) {
      enter(Phase::returned);
      next().cordon_seen = false;
      next().healthy_since = 0;
      next().reason.clear();
      announce("RepairSucceeded", "has been reset, is healthy, and is back in service");
    } else if (successful_answer("uncordon") != nullptr && has_come(step_deadline())) {
      give_up("its ResourceSlices do not show that it is uncordoned; check the node's agent");
    }
  }

  void watch_for_relapse() {
    const auto window_end = repair_.since + settings_.relapse_seconds;
    const auto* chip = worst_chip();
    if (chip == nullptr || !is_repairable(*chip) || chip->since > window_end) {
      if (has_come(window_end)) enter(Phase::none);
    } else if (has_cordon_of_person(*chip)) {
      enter(Phase::overruled);
    } else if (has_come(chip->since + settings_.unhealthy_seconds)) {
      next().started = facts_.now;
      give_up(fmt::format("it has relapsed since its repair at {}: {}",
                          core::format_timestamp(repair_.since), health_text(*chip)));
    }
  }

  void await_person() {
    if (cordon_ != nullptr) {
      next().cordon_seen = true;
      if (cordon_->reason == repair_.reason) next().request.clear();
    } else if (pool_ != nullptr && worst_chip() == nullptr && has_come(step_deadline())) {
      // It was never cordoned and has recovered, so there is nothing for a person to do.
      enter(Phase::none);
    }
  }

  void await_recovery() {
    if (cordon_ != nullptr && cordon_->automatic) {
      // The person's request has not had its effect, or ours has overtaken it.
      if (has_come(step_deadline())) adopt_cordon();
    } else if (pool_ != nullptr && worst_chip() == nullptr) {
      enter(Phase::none);
    }
  }

  /// The covered chips whose states are listed. Partitions and trays only reflect those.
  [[nodiscard]] std::vector<const DeviceState*> chips() const {
    std::vector<const DeviceState*> found;
    if (pool_ == nullptr) return found;
    for (const auto& state : pool_->states) {
      if (!state.secondary && is_among(repair_.covers, state.name)) found.push_back(&state);
    }
    return found;
  }

  /// Null if all are healthy.
  [[nodiscard]] const DeviceState* worst_chip() const {
    const DeviceState* worst = nullptr;
    for (const auto* chip : chips()) {
      if (is_unhealthy(*chip)) return chip;
      if (chip->health != "healthy") worst = chip;
    }
    return worst;
  }

  /// Null unless the request is done. Gives up at a refusal, and when the answer is overdue.
  const MaintenanceAnswer* successful_answer(std::string_view action) {
    const auto& answer = facts_.answer;
    if (answer && answer->outcome == MaintenanceOutcome::done) return &*answer;
    if (answer) {
      give_up(answer->message);
    } else if (has_come(step_deadline())) {
      give_up(fmt::format("the node's agent has not answered the request to {} it within {} s",
                          action, settings_.step_seconds));
    }
    return nullptr;
  }

  [[nodiscard]] std::time_t step_deadline() const { return repair_.since + settings_.step_seconds; }
  [[nodiscard]] std::time_t drain_deadline() const {
    return repair_.started + settings_.drain_seconds;
  }

  /// If the time is still ahead, the step becomes due then.
  bool has_come(std::time_t time) {
    if (facts_.now < time && (step_.due == 0 || time < step_.due)) step_.due = time;
    return facts_.now >= time;
  }

  Repair& next() { return step_.next; }

  void enter(Phase phase) {
    next().phase = phase;
    next().since = facts_.now;
    next().request.clear();
  }

  void ask(MaintenanceAction action, const std::string& device, const std::string& reason) {
    step_.request = MaintenanceRequest{
        "", action, repair_.driver + "/" + device, field_manager, reason, facts_.now, true};
  }

  void ask_for_cordon(const std::string& reason) {
    next().reason = core::printable(reason, longest_cordon_reason);
    ask(MaintenanceAction::cordon, repair_.device, next().reason);
  }

  void announce(const char* event, const std::string& predicate) {
    step_.event = event;
    step_.message = fmt::format("{}: device {} {}", repair_.driver, repair_.device, predicate);
  }

  void give_up(const std::string& cause) {
    enter(Phase::needs_person);
    // The agent may have lifted the cordon at our own request.
    if (repair_.phase == Phase::returning) next().cordon_seen = false;
    ask_for_cordon("needs a person: " + cause);
    announce("RepairNeedsPerson", "stays cordoned for a person: " + cause);
  }

  void adopt_cordon() {
    enter(Phase::needs_person);
    next().started = facts_.now;
    next().cordon_seen = true;
    next().reason = cordon_->reason;
    announce("RepairNeedsPerson",
             "stays cordoned for a person: it has the cordon of a repair that is no longer under "
             "way");
  }

  void overrule() {
    enter(Phase::overruled);
    if (takes_slot(repair_.phase))
      announce("RepairOverruled",
               "is left alone, since a person has lifted or taken over its cordon");
  }

  const Repair& repair_;
  const RepairFacts& facts_;
  const RepairSettings& settings_;
  /// Null while the slices do not tell the whole pool's state.
  const Pool* const pool_;
  /// The cordon that names the device itself, if the slices show one.
  const core::Cordon* const cordon_;
  RepairStep step_{repair_};
};

}  // namespace

std::vector<const DeviceState*> devices_without_record(const Pool& pool,
                                                       const std::vector<Repair>& repairs) {
  std::set<std::string> recorded;
  std::set<std::string> covered;
  for (const auto& repair : repairs) {
    if (repair.driver != pool.driver) continue;
    recorded.insert(repair.device);
    covered.insert(repair.covers.begin(), repair.covers.end());
  }
  const auto is_open = [&](const std::string& name) {
    const auto* state = pool.find(name);
    return state != nullptr && is_repairable(*state) && !state->cordon && !covered.contains(name);
  };
  std::vector<const DeviceState*> devices;
  for (const auto& state : pool.states) {
    if (state.chips.size() < 2 || !is_open(state.name) ||
        !std::ranges::all_of(state.chips, is_open))
      continue;
    devices.push_back(&state);
    covered.insert(state.chips.begin(), state.chips.end());
  }
  for (const auto& state : pool.states) {
    const auto* cordon = state.cordon ? pool.own_cordon(state.name) : nullptr;
    const bool is_orphan = cordon != nullptr && cordon->automatic;
    const bool has_failed =
        !state.secondary && is_repairable(state) && !covered.contains(state.name);
    if ((is_orphan || has_failed) && !recorded.contains(state.name)) devices.push_back(&state);
  }
  return devices;
}

RepairStep next_step(const Repair& repair, const RepairFacts& facts,
                     const RepairSettings& settings) {
  return RepairDecision(repair, facts, settings).decide();
}

}  // namespace polydra::controller::maintenance
