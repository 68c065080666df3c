#include "controller/rollouts/rollout.hpp"

#include "controller/rollouts/node_rollout.hpp"
#include "controller/rollouts/tools.hpp"

namespace polydra::controller {
namespace {

constexpr std::size_t most_nodes_listed = 50;

struct NodeSummary {
  /// The field of the status that counts such nodes.
  const char* count;
  std::string state;
  std::string message{};
};

NodeSummary summary_of(const RolloutSpec& spec, const Node& node, const Observation& seen) {
  if (const auto progress = progress_of(node))
    return {progress->phase == Phase::failed ? "failed" : "inProgress", name_of(progress->phase),
            progress->message};
  if (has_slot(node))
    return {"inProgress", "Unreadable",
            fmt::format("remove its label and annotation {}, and uncordon it if need be",
                        progress_key)};
  if (is_skipped(node)) return {"skipped", "Skipped"};
  const auto assessment = assess(spec, node, seen);
  if (wants_start(spec, node, assessment)) return {"pending", "Pending"};
  switch (assessment.state) {
    case Assessment::State::up_to_date:
      return {"upToDate", "UpToDate"};
    case Assessment::State::host_managed:
      return {"skipped", "HostManaged"};
    case Assessment::State::unreported:
      return {"unreported", "Unreported",
              fmt::format("the backend {} reports no {} version", spec.backend,
                          name_of(assessment.part))};
    case Assessment::State::no_image:
      return {"pending", "NoImage",
              no_image_for(node, fmt::format("the {}", name_of(assessment.part)))};
    case Assessment::State::outdated:
      break;
  }
  return node.ready ? NodeSummary{"awaitingApproval", "AwaitingApproval"}
                    : NodeSummary{"pending", "Pending", "the node is not ready"};
}

Json status_entry(const RolloutNode& one, const NodeSummary& summary) {
  Json entry{{"name", one.node.meta.name}, {"state", summary.state}};
  if (!summary.message.empty()) entry["message"] = core::printable(summary.message);
  for (const auto part : {Part::driver, Part::firmware}) {
    if (!one.seen.reported.is_silent(part))
      entry[fmt::format("{}Version", name_of(part))] =
          core::printable(one.seen.reported.text(part));
  }
  return entry;
}

void update_up_to_date_node(const Rollout& rollout, Node& node) {
  NodeWriter writer(rollout.client, node);
  // An approval that stayed would apply to the next version, which no one has asked for.
  if (is_approved(node) && rollout.client.is_latest(rollout.config)) writer.drop_approval();
  // The driver has outlasted a reboot, so silence in this boot will not mean that it is lost.
  auto installed = installed_driver(node, rollout.spec.backend);
  if (installed && installed->boot_id != node.boot_id) {
    installed->boot_id = node.boot_id;
    writer.record_driver(*installed);
  }
  writer.flush();
}

std::string why_nodes_wait(const Rollout& rollout) {
  const auto total = std::ssize(rollout.nodes);
  const auto unavailable = std::ranges::count_if(rollout.nodes, is_unavailable, &RolloutNode::node);
  const auto allowed = rollout.spec.policy.max_unavailable.of(total);
  if (unavailable < allowed)
    return "the nodes that are left are not ready, have no image, or wait for another's slot";
  return fmt::format(
      "{} of {} nodes are cordoned, failed or not ready, and maxUnavailable allows {}", unavailable,
      total, allowed);
}

}  // namespace

bool is_in_rollout_of(const Node& node, const AcceleratorConfig& config) {
  const auto progress = progress_of(node);
  return progress && progress->config_uid == config.meta.uid;
}

void Rollout::count(const Objects<Node>& cluster) {
  std::set<std::string> counted;
  for (const auto& [node, seen] : nodes) {
    counted.insert(node.meta.name);
    budget.count(node, runs_installer(client, node));
    const bool failed = is_in_rollout_of(node, config) && progress_of(node)->phase == Phase::failed;
    halted |= failed && spec.policy.halts_on_failure;
  }
  for (const auto& [name, node] : cluster) {
    if (!counted.contains(name) && is_in_rollout_of(*node, config))
      budget.count(*node, runs_installer(client, *node));
  }
}

void Rollout::advance() {
  // The furthest go first, so that a failure stops those that have yet to start their installer.
  std::multimap<Phase, RolloutNode*, std::greater<>> working;
  for (auto& one : nodes) {
    if (is_in_rollout_of(one.node, config) && !is_skipped(one.node))
      working.emplace(progress_of(one.node)->phase, &one);
  }
  for (const auto& entry : working)
    client.attempt(entry.second->node, [&] { NodeRollout(*this, *entry.second).advance(); });
}

bool Rollout::start(bool slots_are_fresh) {
  std::multimap<int, std::pair<RolloutNode*, Assessment>> waiting;
  for (auto& one : nodes) {
    if (has_slot(one.node)) continue;
    const auto assessment = assess(spec, one.node, one.seen);
    if (wants_start(spec, one.node, assessment)) {
      // Nodes that serve no pods as they are go first.
      waiting.emplace(assessment.lost || one.node.cordoned ? 0 : 1, std::pair(&one, assessment));
    } else if (assessment.state == Assessment::State::up_to_date && one.seen.settled) {
      client.attempt(one.node, [&] { update_up_to_date_node(*this, one.node); });
    }
  }
  if (!blocked_by.empty()) return false;
  bool any_failed = false;
  for (const auto& entry : waiting) {
    auto& one = *entry.second.first;
    const auto& assessment = entry.second.second;
    // The slot stays taken if the write fails, since the write may have gone through.
    if ((halted && !assessment.proven) || !budget.take(one.node, assessment)) continue;
    if (!slots_are_fresh) {
      client.requeue_at(client.now());
      return true;
    }
    any_failed |= !client.attempt(one.node, [&] { NodeRollout(*this, one).start(assessment); });
  }
  return any_failed;
}

void Rollout::install_tools() {
  for (const auto& [name, tool] : spec.tools) tools.push_back(install_tool(*this, name, tool));
}

Json Rollout::status() const {
  std::map<std::string, std::vector<std::pair<const RolloutNode*, NodeSummary>>> by_count;
  for (const auto& one : nodes) {
    const auto summary = summary_of(spec, one.node, one.seen);
    by_count[summary.count].emplace_back(&one, summary);
  }
  Json status{{"upToDate", by_count["upToDate"].size()}, {"nodes", Json::array()}};
  status["tools"] = tools.empty() ? Json() : Json(tools);
  for (const char* kind :
       {"failed", "inProgress", "unreported", "pending", "awaitingApproval", "skipped"}) {
    status[kind] = by_count[kind].size();
    for (const auto& [one, summary] : by_count[kind]) {
      if (status["nodes"].size() < most_nodes_listed)
        status["nodes"].push_back(status_entry(*one, summary));
    }
  }
  const auto has = [&](const char* kind) { return status[kind] > 0; };
  const auto with_state = [&](const char* state, const std::string& message) {
    status.update({{"state", state}, {"message", core::printable(message)}});
    return status;
  };
  const auto approval = fmt::format("annotate a node with {}=true", approval_annotation);
  if (!blocked_by.empty()) return with_state(spec.policy.paused ? "Paused" : "Blocked", blocked_by);
  if (halted) return with_state("Halted", "a node has failed; to try again, " + approval);
  if (has("inProgress")) return with_state("Progressing", "");
  if (has("pending")) return with_state("Blocked", why_nodes_wait(*this));
  if (has("failed")) return with_state("Failed", "to try again, " + approval);
  if (has("awaitingApproval"))
    return with_state("AwaitingApproval", "set upgradePolicy.autoUpgrade, or " + approval);
  if (has("unreported")) return with_state("Unreported", "some nodes report no version");
  for (const auto& tool : tools) {
    if (tool.contains("message"))
      return with_state(tool["failed"] > 0 ? "Failed" : "Blocked", text_of(tool, "message"));
    if (tool["pending"] > 0)
      return with_state("Progressing", "installing " + text_of(tool, "name"));
  }
  return with_state("Complete", "");
}

}  // namespace polydra::controller
