#include "controller/rollouts/rollout_runner.hpp"

#include "controller/objects/allocated_claim.hpp"
#include "controller/rollouts/rollout_status.hpp"

namespace polydra::controller {
namespace {

constexpr Metric rollout_nodes{"rollout_nodes",
                               "A config's nodes, by where they stand in its rollout."};

bool is_in_rollout_of(const Node& node, const AcceleratorConfig& config) {
  const auto progress = progress_of(node);
  return progress && progress->config_uid == config.meta.uid;
}

bool is_judged(const AcceleratorConfig& config) {
  return int_of(config.status, "observedGeneration") == config.meta.generation;
}

std::string why_held(const AcceleratorConfig& config, const RolloutSpec& spec,
                     const TextMap& collisions) {
  if (spec.policy.paused) return "the rollout is paused";
  if (collisions.contains(config.meta.name)) return "the config shares a node with another";
  if (!is_judged(config)) return "";
  for (const auto& condition : items_of(config.status, "conditions")) {
    if (text_of(condition, "type") == "InvalidSpec" && text_of(condition, "status") == "True")
      return "the config's spec is invalid";
  }
  return "";
}

}  // namespace

RolloutRunner::RolloutRunner(const Context& context, const ConfigSettings& settings)
    : context_(context), defaults_(settings.defaults), awaits_verdicts_(settings.keeps_agents) {
  loop_.start([this](const std::stop_token&) { pass(); });
}

void RolloutRunner::pass() {
  const auto configs = configs_.all();
  reads_slices_ = std::ranges::any_of(configs, [&](const auto& config) {
    return !member(config.second->spec_over(defaults_), "rollout").is_null();
  });
  World world{nodes_.all(), slices_.all()};
  const bool any_slot = std::any_of(world.nodes.begin(), world.nodes.end(),
                                    [](const auto& node) { return has_slot(*node.second); });
  slots_are_fresh_ = std::exchange(wants_fresh_slots_, false) || any_slot;
  if (slots_are_fresh_) read_slots(world.nodes);
  world.collisions = find_collisions({configs, sets_.all(), defaults_}, world.nodes);
  observer_.begin_pass();
  for (const auto& config : configs) {
    if (!config.second->meta.deleting) run(*config.second, world);
  }
  for (const auto& [name, stored] : world.nodes) {
    if (world.owned.contains(name) || !progress_of(*stored)) continue;
    auto node = *stored;
    loop_.attempt(name, [&] { release_disowned(tools_, node); });
  }
  context_.metrics.set(rollout_nodes, world.counts);
}

// The cache may not show our own last writes yet, and the limits would be overrun by its count.
void RolloutRunner::read_slots(Objects<Node>& nodes) {
  Objects<Node> fresh;
  for (const auto& object : context_.api.list(resources::nodes, "", label_query(progress_key)))
    fresh[parse_meta(object).name] = std::make_shared<const Node>(Node::parse(object).value());
  for (auto entry = nodes.begin(); entry != nodes.end();) {
    if (has_slot(*entry->second) && !fresh.contains(entry->first)) {
      const auto object = context_.api.find(resources::nodes, entry->second->meta);
      if (object) fresh[entry->first] = std::make_shared<const Node>(Node::parse(*object).value());
      entry = nodes.erase(entry);
    } else {
      ++entry;
    }
  }
  for (auto& [name, node] : fresh) nodes[name] = std::move(node);
}

void RolloutRunner::run(const AcceleratorConfig& config, World& world) {
  std::optional<RolloutSpec> spec;
  std::vector<Member> members;
  try {
    spec = parse_rollout_spec(config.spec_over(defaults_));
    if (!spec) return report(config, nullptr);
    members = gather(config, *spec, world);
  } catch (const InvalidSpec& error) {
    // Its nodes stay as they are until it is mended or deleted.
    for (const auto& [name, node] : world.nodes) {
      if (is_in_rollout_of(*node, config)) world.owned.insert(name);
    }
    return report(config, {{"state", "Blocked"}, {"message", core::printable(error.what())}});
  }
  context_.caches.of<AllocatedClaim>();  // So that it is ready for the first drain.

  Rollout rollout{config, *spec, Budget(spec->policy), why_held(config, *spec, world.collisions)};
  count(rollout, members, world);
  const bool was_working = std::any_of(members.begin(), members.end(),
                                       [](const Member& member) { return has_slot(member.node); });
  // No pod is evicted for a spec that is about to be found invalid.
  const bool may_act = !awaits_verdicts_ || is_judged(config);
  if (may_act) {
    advance(rollout, members);
    start(rollout, members);
  }

  RolloutStatus status;
  for (const auto& member : members) status.add(*spec, member.node, member.seen);
  for (const auto& [state, count] : status.counts())
    world.counts[{{"config", config.meta.name}, {"state", state}}] = static_cast<double>(count);
  // Between one node's end and the next one's start, the rollout would look blocked.
  const bool is_between =
      was_working && std::none_of(members.begin(), members.end(),
                                  [](const Member& member) { return has_slot(member.node); });
  if (is_between) loop_.again_at(Clock::now());
  if (may_act && !is_between && !wants_fresh_slots_)
    report(config, status.to_json(*spec, rollout.held, rollout.halted));
}

std::vector<RolloutRunner::Member> RolloutRunner::gather(const AcceleratorConfig& config,
                                                         const RolloutSpec& spec, World& world) {
  const auto selection = selection_of(config, defaults_);
  const VersionIndex versions(spec, world.slices);
  std::vector<Member> members;
  for (const auto& [name, node] : world.nodes) {
    if (!node->may_be_linux() || !selection.selects(node->meta)) continue;
    members.push_back({*node, observer_.observe(*node, versions.of(*node), config.runs_agent(),
                                                spec.policy.settle_time)});
    if (is_in_rollout_of(*node, config) && !is_skipped(*node)) world.owned.insert(name);
  }
  return members;
}

void RolloutRunner::count(Rollout& rollout, const std::vector<Member>& members,
                          const World& world) const {
  std::set<std::string> counted;
  for (const auto& member : members) {
    counted.insert(member.node.meta.name);
    rollout.budget.count(member.node, runs_installer(tools_, member.node));
    const bool failed = is_in_rollout_of(member.node, rollout.config) &&
                        progress_of(member.node)->phase == Phase::failed;
    rollout.halted |= failed && rollout.spec.policy.halts_on_failure;
  }
  // One that is no longer selected keeps its slot until it is given back.
  for (const auto& [name, node] : world.nodes) {
    if (!counted.contains(name) && is_in_rollout_of(*node, rollout.config))
      rollout.budget.count(*node, runs_installer(tools_, *node));
  }
}

void RolloutRunner::advance(Rollout& rollout, std::vector<Member>& members) {
  std::multimap<Phase, Member*, std::greater<>> working;
  for (auto& member : members) {
    if (is_in_rollout_of(member.node, rollout.config) && !is_skipped(member.node))
      working.emplace(progress_of(member.node)->phase, &member);
  }
  // The furthest first, so that a failure stops those that have yet to start their installer.
  for (const auto& entry : working) {
    auto& member = *entry.second;
    loop_.attempt(member.node.meta.name,
                  [&] { NodeRollout(tools_, rollout, member.node, member.seen).advance(); });
  }
}

void RolloutRunner::start(Rollout& rollout, std::vector<Member>& members) {
  std::multimap<int, std::pair<Member*, Assessment>> waiting;
  for (auto& member : members) {
    if (has_slot(member.node)) continue;
    const auto assessment = assess(rollout.spec, member.node, member.seen);
    if (wants_start(rollout.spec, member.node, assessment)) {
      // First those that serve no one as they are.
      waiting.emplace(assessment.lost || member.node.cordoned ? 0 : 1,
                      std::pair(&member, assessment));
    } else if (assessment.state == Assessment::State::up_to_date) {
      loop_.attempt(member.node.meta.name, [&] { tidy(rollout, member); });
    }
  }
  if (!rollout.held.empty()) return;
  for (const auto& entry : waiting) {
    auto& member = *entry.second.first;
    const auto& assessment = entry.second.second;
    if (rollout.halted && !assessment.proven) continue;
    // Kept also if the write fails, since it may have gone through.
    if (!rollout.budget.take(member.node, assessment)) continue;
    if (!slots_are_fresh_) {
      wants_fresh_slots_ = true;
      return loop_.again_at(Clock::now());
    }
    const bool started = loop_.attempt(member.node.meta.name, [&] {
      NodeRollout(tools_, rollout, member.node, member.seen).start(assessment);
    });
    wants_fresh_slots_ |= !started;
  }
}

void RolloutRunner::tidy(const Rollout& rollout, Member& member) {
  const auto& spec = rollout.spec;
  NodeWriter writer(context_.api, member.node);
  // Or it would approve the next version, which no one has asked for.
  if (is_approved(member.node) && member.seen.settled) {
    const auto fresh = context_.api.find(resources::accelerator_configs, rollout.config.meta);
    if (fresh && parse_meta(*fresh).generation == rollout.config.meta.generation)
      writer.drop_approval();
  }
  // The driver has outlasted a reboot, so silence in this boot will not mean that it is lost.
  auto installed = installed_driver(member.node, spec.backend);
  if (installed && installed->boot_id != member.node.boot_id && member.seen.settled) {
    installed->boot_id = member.node.boot_id;
    writer.note(*installed);
  }
  writer.flush();
}

void RolloutRunner::report(const AcceleratorConfig& config, Json status) {
  if (!status.is_null()) status["observedGeneration"] = config.meta.generation;
  auto merged = member(config.status, "rollout");
  merged.merge_patch(status);
  if (merged == member(config.status, "rollout")) return;
  loop_.attempt("the status of " + config.meta.name, [&] {
    context_.api.patch(
        resources::accelerator_configs, config.meta,
        {{"metadata", {{"uid", config.meta.uid}}}, {"status", {{"rollout", status}}}}, Patch::merge,
        "status");
  });
}

}  // namespace polydra::controller
