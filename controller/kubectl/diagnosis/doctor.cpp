// `kubectl polydra doctor`: asks each node's agent, or else tells what the API knows of the node.
#include <set>

#include "controller/kubectl/agents.hpp"
#include "controller/kubectl/diagnosis/diagnosis.hpp"
#include "controller/kubectl/diagnosis/fleet_findings.hpp"
#include "controller/kubectl/published_states.hpp"
#include "core/base/json_text.hpp"
#include "core/base/terminal.hpp"

namespace polydra::controller::kubectl::diagnosis {
namespace {

using core::Findings;
using core::Outcome;

constexpr auto node_readiness =
    resources::nodes.with("status{conditions[type=Ready]{type status reason message}}");

constexpr const char* run_it_there = "Run 'sudo polydra doctor' on the node.";
constexpr const char* if_installed =
    "If the node has the Debian package, run 'sudo polydra doctor' there.";

/// One kind of object, by node.
template <class Value>
struct Listed {
  std::map<std::string, Value> by_node{};
  /// Why the user may not list them, if so.
  std::string refusal{};

  template <class List>
  void fill(const char* plural, const List& list) {
    try {
      by_node = list();
    } catch (const ApiError& error) {
      if (error.status() != 403) throw;
      refusal = fmt::format("you may not list {}", plural);
    }
  }
};

struct FleetView {
  /// Each Node's condition Ready, or null.
  Listed<Json> readiness;
  Listed<AgentPod> pods;
  Listed<PublishedStates> devices;
};

FleetView read_fleet(Session& session, const std::string& node) {
  FleetView view;
  view.readiness.fill("nodes", [&] {
    std::map<std::string, Json> conditions;
    const auto objects = node.empty()
                             ? session.api().list(node_readiness)
                             : std::vector<Json>(1, require_node(session, node_readiness, node));
    for (const auto& object : objects)
      conditions[parse_meta(object).name] = condition_of(object, "Ready");
    return conditions;
  });
  view.pods.fill("pods", [&] { return find_agent_pods(session, node); });
  view.devices.fill("resourceslices", [&] { return list_published_states(session, node); });
  if (!view.pods.refusal.empty() && view.devices.by_node.empty()) {
    throw Error(
        "no agent can be found: {}{}; name the agents' namespace with -n, or see docs/kubectl.md "
        "for the RBAC "
        "permissions that doctor needs",
        view.pods.refusal, view.devices.refusal.empty() ? "" : ", and " + view.devices.refusal);
  }
  return view;
}

core::Finding check_node(const FleetView& view, const std::string& node) {
  if (!view.readiness.refusal.empty())
    return {"node", Outcome::skipped, "could not check: " + view.readiness.refusal};
  const auto found = view.readiness.by_node.find(node);
  if (found == view.readiness.by_node.end())
    return {"node", Outcome::warning, "there is no such Node",
            "If the machine is gone, delete its ResourceSlices and pods."};
  const auto& ready = found->second;
  if (text_of(ready, "status") == "True") return {"node", Outcome::ok, "the Node is Ready"};
  const auto cause = text_of(ready, "message");
  return {"node", Outcome::failed, "the Node is not Ready" + (cause.empty() ? "" : ": " + cause),
          fmt::format("See 'kubectl describe node {}', and the kubelet's log on the node.", node)};
}

/// One finding for all of these lines, as the agent makes it.
void add_device_finding(Findings& findings, Outcome outcome, const std::vector<std::string>& lines,
                        std::string fix) {
  if (!lines.empty())
    findings.push_back(
        {"devices", outcome, lines[0], std::move(fix), {lines.begin() + 1, lines.end()}});
}

bool follows_its_chip(const core::DeviceState& state, const std::vector<core::DeviceState>& all) {
  return std::ranges::any_of(state.chips, [&](const std::string& name) {
    const auto chip = std::ranges::find(all, name, &core::DeviceState::name);
    return chip != all.end() && chip->health == state.health;
  });
}

Findings check_published_devices(const FleetView& view, const std::string& node) {
  const auto drivers = view.devices.by_node.find(node);
  if (drivers == view.devices.by_node.end()) {
    const auto& refusal = view.devices.refusal;
    return {
        {"devices", Outcome::skipped,
         "could not check: " +
             (refusal.empty() ? "no ResourceSlice has the state of the node's devices" : refusal)}};
  }
  std::vector<std::string> unhealthy, doubtful, cordoned;
  for (const auto& [driver, states] : drivers->second) {
    for (const auto& state : states) {
      const auto subject = fmt::format("the slices say that {} of {} is ", state.name, driver);
      if (state.cordon && state.cordon->device == state.name)
        cordoned.push_back(subject + core::cordon_text(state.name, *state.cordon));
      if (state.health == "healthy" || follows_its_chip(state, states)) continue;
      const bool fails = state.health == "unhealthy" && !state.cordon && !state.excluded;
      (fails ? unhealthy : doubtful)
          .push_back(fmt::format("{}{}: {}", subject, state.health, state.reason));
    }
  }
  Findings findings;
  add_device_finding(
      findings, Outcome::failed, unhealthy,
      fmt::format(
          "Move the device's pods with 'kubectl polydra drain {0} NAME'. Then run 'kubectl polydra "
          "reset {0} NAME' or replace it, and uncordon it.",
          node));
  add_device_finding(findings, Outcome::warning, doubtful,
                     fmt::format("The device gets no new pods. 'kubectl polydra devices --node {}' "
                                 "shows which still have it.",
                                 node));
  add_device_finding(
      findings, Outcome::warning, cordoned,
      fmt::format("To return the device to service, run 'kubectl polydra uncordon {} NAME'.",
                  node));
  if (findings.empty())
    findings.push_back({"devices", Outcome::ok, "the slices show no unhealthy or cordoned device"});
  return findings;
}

/// Why a node's agent gave no findings, and how much that matters.
struct Unreached {
  std::string cause;
  Outcome outcome = Outcome::skipped;
  std::string fix{};
};

std::optional<Unreached> known_obstacle(const FleetView& view, const std::string& node) {
  if (!view.pods.refusal.empty()) {
    return Unreached{
        view.pods.refusal, Outcome::skipped,
        fmt::format("Ask for that permission, or name the agents' namespace with -n. {}",
                    if_installed)};
  }
  const auto pod = view.pods.by_node.find(node);
  if (pod == view.pods.by_node.end())
    return Unreached{no_agent_pod, Outcome::skipped, run_it_there};
  if (!pod->second.problem.empty()) {
    return Unreached{
        pod->second.problem, Outcome::failed,
        fmt::format("See 'kubectl describe pod' and 'kubectl logs --previous' for that pod. {}",
                    if_installed)};
  }
  // Each such node would keep one kubectl waiting for the whole time limit.
  const auto ready = view.readiness.by_node.find(node);
  if (ready != view.readiness.by_node.end() && text_of(ready->second, "status") == "Unknown")
    return Unreached{"the node's kubelet has stopped reporting", Outcome::skipped, if_installed};
  return std::nullopt;
}

std::optional<Unreached> take_answer(const AgentOutput& output, Findings& findings) {
  if (output.forbidden)
    return Unreached{output.problem, Outcome::skipped,
                     fmt::format("Ask for that permission. {}", if_installed)};
  const auto fix = fmt::format(
      "Correct the cause, or try again with a longer --request-timeout. {}", if_installed);
  if (!output.problem.empty()) return Unreached{output.problem, Outcome::warning, fix};
  if (output.text.empty())
    return Unreached{"its doctor printed no findings: " + output.complaint, Outcome::warning, fix};
  try {
    for (auto& finding :
         core::parse_findings(core::parse_json(output.text, "the output of doctor")))
      findings.push_back(std::move(finding));
    return std::nullopt;
  } catch (const Error& error) {
    return Unreached{error.what(), Outcome::warning, fix};
  }
}

struct FleetDiagnosis {
  FindingsByNode findings{};
  std::map<std::string, Unreached> unreached{};
};

FleetDiagnosis diagnose_fleet(Session& session, const FleetView& view,
                              const std::set<std::string>& nodes) {
  FleetDiagnosis result;
  std::vector<AgentPod> pods;
  for (const auto& node : nodes) {
    result.findings[node] = {check_node(view, node)};
    if (auto obstacle = known_obstacle(view, node)) {
      result.unreached[node] = std::move(*obstacle);
    } else {
      pods.push_back(view.pods.by_node.at(node));
    }
  }
  constexpr std::size_t worth_a_notice = 50;
  if (pods.size() > worth_a_notice)
    print_note(fmt::format("asking {} agents, which takes a while", pods.size()));
  const auto outputs = run_in_agents(session, pods, {"doctor", "-o", "json"});
  for (std::size_t i = 0; i < pods.size(); ++i) {
    const auto& node = pods[i].node;
    if (auto failure = take_answer(outputs[i], result.findings[node]))
      result.unreached[node] = std::move(*failure);
  }
  for (const auto& [node, why] : result.unreached) {
    auto& findings = result.findings[node];
    findings.push_back(
        {"agent", why.outcome,
         fmt::format("{}{}; only what the API knows is shown",
                     why.outcome == Outcome::failed ? "" : "could not check: ", why.cause),
         why.fix});
    for (auto& finding : check_published_devices(view, node))
      findings.push_back(std::move(finding));
  }
  return result;
}

Json diagnosis_json(const FleetDiagnosis& result, const std::vector<FindingGroup>& groups,
                    bool ok) {
  auto findings = Json::array();
  for (const auto& group : groups) {
    findings.push_back(core::finding_json(group.finding));
    findings.back()["nodes"] = group.nodes;
  }
  auto nodes = Json::array();
  for (const auto& [node, its_findings] : result.findings) {
    const auto why = result.unreached.find(node);
    const bool reached = why == result.unreached.end();
    nodes.push_back({{"name", node},
                     {"ok", core::count_of(Outcome::failed, its_findings) == 0},
                     {"reached", reached},
                     {"problem", reached ? "" : why->second.cause}});
  }
  return {{"ok", ok}, {"findings", findings}, {"nodes", nodes}};
}

}  // namespace

Json require_node(Session& session, const Resource& resource, const std::string& node) {
  if (auto object = session.api().find(resource, {"", node})) return std::move(*object);
  std::vector<std::string> names;
  try {
    names = session.api().list(
        resources::nodes.with(resources::identity), "", "",
        [](const Json& object) { return std::optional(parse_meta(object).name); });
  } catch (const ApiError& refusal) {
    if (refusal.status() != 403) throw;
  }
  throw Error("there is no node {}{}", quote(node),
              names.empty() ? "" : "; the nearest is " + core::nearest(node, names));
}

int diagnose_nodes(Session& session, const std::string& node, bool json) {
  const auto view = read_fleet(session, node);
  std::set<std::string> nodes;
  if (!node.empty()) nodes.insert(node);
  for (const auto& entry : view.pods.by_node) nodes.insert(entry.first);
  for (const auto& entry : view.devices.by_node) nodes.insert(entry.first);
  if (nodes.empty()) {
    throw Error(
        "no node has an agent's pod or ResourceSlices{}; install Polydra, or choose another "
        "--context. For a "
        "systemd service that publishes no slices, run 'sudo polydra doctor' on its node",
        view.devices.refusal.empty() ? "" : " that you may list");
  }
  const auto result = diagnose_fleet(session, view, nodes);
  const auto groups = group_findings(result.findings);
  const bool ok = std::ranges::none_of(
      groups, [](const auto& group) { return group.finding.outcome == Outcome::failed; });
  if (json) {
    core::show(core::json_text(diagnosis_json(result, groups, ok)));
  } else {
    core::show(core::findings_text(node.empty() ? summarize_groups(groups, nodes.size())
                                                : result.findings.at(node)));
  }
  if (!result.unreached.empty()) {
    print_note(
        fmt::format("on {} of {} the agent was not reached, so most checks have not run there",
                    result.unreached.size(), core::counted(nodes.size(), "node")));
  }
  const auto others = std::ranges::count_if(
      view.readiness.by_node, [&](const auto& entry) { return !nodes.contains(entry.first); });
  if (others > 0)
    print_note(
        fmt::format("left out {} on which the API shows no agent", core::counted(others, "node")));
  return ok ? 0 : 1;
}

}  // namespace polydra::controller::kubectl::diagnosis
