#include "controller/maintenance/device_drain.hpp"
#include "controller/maintenance/jobs.hpp"
#include "controller/maintenance/repair_decisions.hpp"
#include "controller/runtime/reconciler.hpp"

namespace polydra::controller::maintenance {
namespace {

constexpr Metric repairs_gauge{"repairs", "1 for each device that is waiting for repair or in it."};
constexpr Metric repairs_counter{"repairs_total", "Repairs that have ended, by their outcome."};

/// Empty for a phase that the gauge does not show.
std::string gauge_phase(RepairPhase phase, bool is_waiting) {
  if (phase == RepairPhase::none) return is_waiting ? "waiting" : "";
  if (phase == RepairPhase::cordoning) return to_string(RepairPhase::draining);
  if (phase == RepairPhase::returning) return to_string(RepairPhase::checking);
  return takes_slot(phase) || phase == RepairPhase::needs_person ? to_string(phase) : "";
}

/// In these phases the next step depends on answers and pods, which no cache follows.
bool is_polled(RepairPhase phase) { return takes_slot(phase) && phase != RepairPhase::checking; }

class Repairer {
 public:
  Repairer(const RepairSettings& settings, const Context& context)
      : settings_(settings), context_(context) {
    for (const auto outcome : {RepairPhase::returned, RepairPhase::needs_person})
      context.metrics.count(repairs_counter, {{"outcome", to_string(outcome)}}, 0);
    loop_.start([this](const std::stop_token&) { pass(); });
  }
  ~Repairer() { loop_.stop(); }

 private:
  struct Subject {
    std::string node;
    Repair repair;
    /// The longest failed get slots first. It is 0 for a device that has a record.
    std::time_t failed_at = 0;

    [[nodiscard]] std::string key() const {
      return fmt::format("{} {}/{}", node, repair.driver, repair.device);
    }
  };

  static std::vector<Subject> subjects_in(const Objects<RepairedNode>& nodes,
                                          const std::map<std::string, Pools>& pools) {
    std::vector<Subject> subjects;
    for (const auto& [name, node] : nodes) {
      for (const auto& repair : node->repairs) subjects.push_back({name, repair});
    }
    const std::vector<Repair> none;
    for (const auto& [name, own] : pools) {
      const auto node = nodes.find(name);
      for (const auto& pool : own) {
        for (const auto* state :
             devices_without_record(pool, node == nodes.end() ? none : node->second->repairs))
          subjects.push_back({name, {pool.driver, state->name}, state->since});
      }
    }
    std::ranges::stable_sort(subjects, {}, &Subject::failed_at);
    return subjects;
  }

  void pass() {
    const auto nodes = nodes_.all();
    auto pools = pools_by_node(slices_.all());
    busy_nodes_.clear();
    failed_ = 0;
    for (const auto& [name, node] : nodes) {
      if (node->slot_holder() != nullptr) busy_nodes_.insert(name);
      failed_ += std::ranges::count(node->repairs, RepairPhase::needs_person, &Repair::phase);
    }
    std::map<TextMap, double> series;
    std::set<std::string> with_slot;
    for (const auto& subject : subjects_in(nodes, pools)) {
      const auto& repair = subject.repair;
      const auto node = nodes.find(subject.node);
      const auto step = next_step(
          repair,
          {.now = wall_time(),
           .pool = find_pool(pools[subject.node], repair.driver),
           .person_asks = node != nodes.end() && node->second->has_request_against(repair),
           .has_free_slot = has_free_slot(subject.node),
           .in_rollout = node != nodes.end() && node->second->in_rollout,
           .failed = failed_},
          settings_);
      if (step.due != 0) loop_.again_at(steady_time(step.due));
      // The caches only tell where to look. Each step rests on a fresh read.
      if (is_polled(repair.phase) || step.next != repair)
        loop_.attempt(subject.key(), [&] { advance(subject); });
      if (takes_slot(repair.phase)) with_slot.insert(subject.key());
      const auto phase = gauge_phase(repair.phase, step.is_waiting || takes_slot(step.next.phase));
      if (phase.empty()) continue;
      series[{{"node", subject.node},
              {"driver", repair.driver},
              {"device", repair.device},
              {"phase", phase}}] = 1;
    }
    std::erase_if(drains_, [&](const auto& drain) { return !with_slot.contains(drain.first); });
    context_.metrics.set(repairs_gauge, series);
  }

  // A node has one repair at a time, since only the answer to a cordon tells which other chips it
  // covers.
  [[nodiscard]] bool has_free_slot(const std::string& node_name) const {
    return std::ssize(busy_nodes_) < settings_.max_concurrent && !busy_nodes_.contains(node_name);
  }

  /// The cache may lack a slot that was given out a moment ago.
  void read_busy_nodes() {
    for (const auto& node :
         context_.api.list(annotated_node, "", label_query(repair_label), RepairedNode::parse)) {
      if (node.slot_holder() != nullptr) busy_nodes_.insert(node.meta.name);
    }
  }

  void advance(const Subject& subject) {
    auto& api = context_.api;
    const auto object = api.find(repaired_node, {"", subject.node});
    if (!object) return;
    const auto node = RepairedNode::from(*object);
    const auto repair = node.repair_of(subject.repair.driver, subject.repair.device);
    // The cache is behind, and starts a pass when it has caught up.
    if (repair != subject.repair) return;
    RepairFacts facts{.person_asks = node.has_request_against(repair),
                      .in_rollout = node.in_rollout,
                      .failed = failed_};
    if (is_polled(repair.phase) && !repair.request.empty())
      facts.answer = find_answer(api, repair.request);
    const auto pools = read_pools(api, subject.node);
    facts.pool = find_pool(pools, repair.driver);
    if (repair.phase == RepairPhase::none) {
      if (facts.pool == nullptr || !lacks_record(repair.device, *facts.pool, node)) return;
      read_busy_nodes();
      facts.has_free_slot = has_free_slot(subject.node);
    }
    facts.now = wall_time();
    auto step = next_step(repair, facts, settings_);
    if (step.evicts) {
      facts.holders = evict_holders(subject);
      step = next_step(repair, facts, settings_);
    }
    if (step.next != repair || step.request) return store(node, repair.phase, std::move(step));
    // Most answers come at once, while a drain can take half an hour.
    const std::chrono::seconds waited(facts.now - repair.since);
    loop_.again_at(after(std::clamp<Duration>(Duration(waited) / 4, 250ms, 10s)));
  }

  static bool lacks_record(const std::string& device, const Pool& pool, const RepairedNode& node) {
    return std::ranges::any_of(devices_without_record(pool, node.repairs),
                               [&](const DeviceState* state) { return state->name == device; });
  }

  std::vector<std::string> evict_holders(const Subject& subject) {
    const auto on_evicted = [this, device = subject.repair.device](const NodePod& pod) {
      context_.events.record(
          resources::pods, pod.meta, Severity::warning, "EvictedForRepair",
          fmt::format("evicted so that the unhealthy device {} can be reset{}", device,
                      pod.controller_kind.empty() ? "; no controller will replace the pod" : ""));
    };
    auto& drain =
        drains_
            .try_emplace(subject.key(), context_.api,
                         DrainTarget{subject.node, subject.repair.driver, subject.repair.covers},
                         DeviceDrain::Options{.on_evicted = on_evicted})
            .first->second;
    // If the cache lacks a claim that has been prepared, the agent refuses the reset.
    const auto is_target = [&](const auto& device) { return drain.target().includes(device); };
    for (const auto& entry : claims_.all()) {
      if (std::ranges::any_of(entry.second->devices, is_target))
        drain.add_claim(entry.second->meta);
    }
    std::vector<std::string> holders;
    for (const auto& holder : drain.run_round()) holders.push_back(holder.text());
    return holders;
  }

  /// The record and the request are one write, so no request is ever lost or made twice.
  void store(const RepairedNode& node, RepairPhase before, RepairStep step) {
    const auto phase = step.next.phase;
    if (step.request) step.next.request = step.request->id = new_request_id();
    context_.api.patch(resources::nodes.with(resources::identity), node.meta,
                       repair_patch(node, step.next, step.request));
    if (takes_slot(phase)) busy_nodes_.insert(node.meta.name);
    if (phase != before && (phase == RepairPhase::returned || phase == RepairPhase::needs_person))
      context_.metrics.count(repairs_counter, {{"outcome", to_string(phase)}});
    if (step.event.empty()) return;
    context_.events.record(
        resources::nodes, node.meta,
        phase == RepairPhase::needs_person ? Severity::warning : Severity::normal, step.event,
        step.message);
  }

  const RepairSettings settings_;
  const Context& context_;
  /// Claims change all the time, and a drain looks at them by the clock.
  const std::atomic<bool> claims_matter_ = false;
  Reconciler loop_{context_, "repair"};
  const Cache<RepairedNode>& nodes_ = loop_.follow<RepairedNode>();
  const Cache<SliceStates>& slices_ = loop_.follow<SliceStates>();
  const Cache<AllocatedClaim>& claims_ = loop_.follow<AllocatedClaim>(&claims_matter_);
  /// The nodes that have a slot, as far as this pass knows.
  std::set<std::string> busy_nodes_;
  std::int64_t failed_ = 0;
  /// By subject. A new leader starts them anew, and so may evict a pod that has come back once
  /// more.
  std::map<std::string, DeviceDrain> drains_;
};

}  // namespace

std::shared_ptr<void> start_repairs(const RepairSettings& settings, const Context& context) {
  return std::make_shared<Repairer>(settings, context);
}

}  // namespace polydra::controller::maintenance
