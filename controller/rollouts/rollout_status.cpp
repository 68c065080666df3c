#include "controller/rollouts/rollout_status.hpp"

namespace polydra::controller {
namespace {

constexpr std::size_t most_nodes_listed = 50;

struct Standing {
  const char* count;
  std::string state;
  std::string message{};
};

Standing standing_of(const RolloutSpec& spec, const Node& node, const Observation& seen) {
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
    case Assessment::State::outdated:
      break;
  }
  return node.ready ? Standing{"awaitingApproval", "AwaitingApproval"}
                    : Standing{"pending", "Pending", "the node is not ready"};
}

}  // namespace

void RolloutStatus::add(const RolloutSpec& spec, const Node& node, const Observation& seen) {
  const auto standing = standing_of(spec, node, seen);
  ++counts_.at(standing.count);
  ++total_;
  if (is_unavailable(node)) ++unavailable_;
  auto& listed = nodes_[standing.count];
  if (listed.size() == most_nodes_listed) return;
  auto& entry = listed.emplace_back(Json{{"name", node.meta.name}, {"state", standing.state}});
  if (!standing.message.empty()) entry["message"] = core::printable(standing.message);
  for (const auto part : {Part::driver, Part::firmware}) {
    if (!seen.reported.is_silent(part))
      entry[fmt::format("{}Version", name_of(part))] = core::printable(seen.reported.text(part));
  }
}

Json RolloutStatus::to_json(const RolloutSpec& spec, const std::string& held, bool halted) const {
  Json status = counts_;
  status["nodes"] = Json::array();
  for (const char* kind :
       {"failed", "inProgress", "unreported", "pending", "awaitingApproval", "skipped"}) {
    if (!nodes_.contains(kind)) continue;
    for (const auto& node : nodes_.at(kind)) {
      if (status["nodes"].size() < most_nodes_listed) status["nodes"].push_back(node);
    }
  }
  const auto has = [&](const char* kind) { return counts_.at(kind) > 0; };
  const auto saying = [&](const char* state, const std::string& message) {
    status.update({{"state", state}, {"message", core::printable(message)}});
    return status;
  };
  const auto approval = fmt::format("annotate a node with {}=true", approval_annotation);
  if (!held.empty()) return saying(spec.policy.paused ? "Paused" : "Blocked", held);
  if (halted) return saying("Halted", "a node has failed; to try again, " + approval);
  if (has("inProgress")) return saying("Progressing", "");
  if (has("pending")) {
    const auto allowed = spec.policy.max_unavailable.of(total_);
    if (unavailable_ < allowed)
      return saying(
          "Blocked",
          "the nodes that are left are not ready, or wait for a slot that another still has");
    return saying(
        "Blocked",
        fmt::format(
            "{} of {} nodes are cordoned, failed or not ready, and maxUnavailable allows {}",
            unavailable_, total_, allowed));
  }
  if (has("failed")) return saying("Failed", "to try again, " + approval);
  if (has("awaitingApproval"))
    return saying("AwaitingApproval", "set upgradePolicy.autoUpgrade, or " + approval);
  if (has("unreported")) return saying("Unreported", "some nodes report no version");
  return saying("Complete", "");
}

}  // namespace polydra::controller
