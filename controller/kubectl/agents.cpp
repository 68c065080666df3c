#include "controller/kubectl/agents.hpp"

#include <algorithm>
#include <atomic>
#include <thread>

#include "core/base/capture.hpp"

namespace polydra::controller::kubectl {
namespace {

// Each kubectl takes some 50 MB, and spends most of its time waiting.
constexpr std::size_t most_kubectls = 16;
constexpr Duration usual_agent_time_limit = 60s;

constexpr auto agent_pod_fields = resources::pods.with(
    "metadata{creationTimestamp deletionTimestamp annotations{polydra.dev/config}} "
    "spec{nodeName volumes[name=state]{name hostPath} affinity{nodeAffinity}} "
    "status{phase conditions[type=Ready]{type status} containerStatuses[name=agent]{name state}}");

struct AgentCandidate {
  AgentPod pod;
  /// Of two on one node, the greater serves: it runs, is not being deleted, is ready, and is newer.
  std::tuple<bool, bool, bool, std::time_t> rank;
};

/// A DaemonSet's pod that the scheduler has not placed names its node in its affinity.
std::string node_of_agent(const Json& spec) {
  if (auto node = text_of(spec, "nodeName"); !node.empty()) return node;
  const auto& required = member(member(member(spec, "affinity"), "nodeAffinity"),
                                "requiredDuringSchedulingIgnoredDuringExecution");
  for (const auto& term : items_of(required, "nodeSelectorTerms")) {
    for (const auto& field : items_of(term, "matchFields")) {
      if (const auto names = texts_of(field, "values"); names.size() == 1) return names[0];
    }
  }
  return "";
}

std::string why_agent_is_down(const ObjectName& name, const Json& status) {
  const auto& containers = items_of(status, "containerStatuses");
  const auto state = containers.empty() ? Json() : member(containers[0], "state");
  if (member(state, "running").is_object()) return "";
  auto reason =
      text_of(member(state, "waiting"), "reason") + text_of(member(state, "terminated"), "reason");
  if (reason.empty()) reason = text_of(status, "phase");
  return fmt::format("the agent in the pod {} is not running ({})", name.key(), reason);
}

std::optional<AgentCandidate> parse_agent_pod(const Json& object) {
  const auto meta = parse_meta(object);
  const auto& spec = member(object, "spec");
  const auto config = meta.annotation("polydra.dev/config");
  // Other programs call themselves agents too. A tenant could copy the label and the annotation,
  // but Pod Security keeps it from mounting the node's state directory.
  const auto& state = items_of(spec, "volumes");
  if (config.empty() || state.empty() || !member(state[0], "hostPath").is_object())
    return std::nullopt;
  const bool is_plugin = ("\n" + config).find("\nmode = \"device-plugin\"") != std::string::npos;
  const AgentPod pod{{meta.namespace_name, meta.name},
                     node_of_agent(spec),
                     is_plugin ? "device-plugin" : "dra",
                     why_agent_is_down(meta, member(object, "status"))};
  if (pod.node.empty()) return std::nullopt;
  return AgentCandidate{
      pod, {pod.problem.empty(), !meta.deleting, is_condition_true(object, "Ready"), meta.created}};
}

std::vector<AgentCandidate> list_agent_pods(Session& session, const std::string& namespace_name,
                                            const std::string& node) {
  const auto list = [&](const std::string& more) {
    return session.api().list(agent_pod_fields, namespace_name,
                              label_query("app.kubernetes.io/component=agent") + more,
                              parse_agent_pod);
  };
  if (node.empty()) return list("");
  auto found = list("&" + field_query("spec.nodeName=" + node));
  if (found.empty()) found = list("&" + field_query("spec.nodeName="));
  std::erase_if(found, [&](const AgentCandidate& one) { return one.pod.node != node; });
  return found;
}

std::vector<AgentCandidate> list_visible_agent_pods(Session& session, const std::string& node) {
  try {
    return list_agent_pods(session, "", node);
  } catch (const ApiError& refusal) {
    if (refusal.status() != 403) throw;
    auto found = list_agent_pods(session, session.namespace_name(), node);
    // That this namespace has no agent does not show that there is none.
    if (found.empty()) throw;
    return found;
  }
}

/// Without a name, it asks for all pods of the namespace. If the server does not say, it is tried.
bool may_exec_in(Session& session, const ObjectName& pod) {
  const Json attributes{{"verb", "create"},
                        {"resource", "pods"},
                        {"subresource", "exec"},
                        {"namespace", pod.namespace_name},
                        {"name", pod.name}};
  try {
    return bool_of(
        session.api().client().review("authorization.k8s.io", "SelfSubjectAccessReview",
                                      {{"resourceAttributes", attributes}}, session.call()),
        "allowed");
  } catch (const ApiError&) {
    return true;
  }
}

core::Captured exec_in_agent(const Session& session, const AgentPod& pod,
                             const std::vector<std::string>& arguments) {
  core::Command command{{"kubectl", "exec"}};
  auto& words = command.arguments;
  for (auto& flag : session.kubectl_flags()) words.push_back(std::move(flag));
  words.insert(words.end(),
               {"--namespace=" + pod.name.namespace_name,
                std::string("--container=") + agent_container, pod.name.name, "--", "polydra"});
  words.insert(words.end(), arguments.begin(), arguments.end());
  const auto given = session.flags().request_timeout;
  return core::capture(command, after(given == Duration() ? usual_agent_time_limit : given));
}

AgentOutput run_in_agent(const Session& session, const AgentPod& pod,
                         const std::vector<std::string>& arguments) {
  constexpr int wrong_command_line = 2;
  try {
    auto result = exec_in_agent(session, pod, arguments);
    if (result.status == 0 || (result.status == 1 && !result.output.empty()))
      return {std::move(result.output)};
    // kubectl exits with 1 both for the command and for itself. A command that cannot fail tells
    // which.
    if (result.status == 1 && exec_in_agent(session, pod, {"--version"}).status == 0) {
      // kubectl has added a line about the exit status.
      const auto lines = core::trimmed(result.errors);
      return {.complaint = core::printable(lines.substr(0, lines.rfind('\n')))};
    }
    if (result.status == wrong_command_line)
      return {.problem = fmt::format("the agent is too old for 'polydra {}'; upgrade it",
                                     join(arguments, " "))};
    return {.problem = "kubectl exec failed: " + core::complaint_of(result)};
  } catch (const core::SystemError& error) {
    return {.problem = fmt::format("{}{}", error.what(),
                                   error.code() == ENOENT ? "; put kubectl on PATH" : "")};
  } catch (const std::exception& error) {
    return {.problem = error.what()};
  }
}

}  // namespace

std::map<std::string, AgentPod> find_agent_pods(Session& session, const std::string& node) {
  auto candidates = list_visible_agent_pods(session, node);
  std::ranges::stable_sort(candidates, {}, &AgentCandidate::rank);
  std::map<std::string, AgentPod> pods;
  for (const auto& candidate : candidates) pods[candidate.pod.node] = candidate.pod;
  return pods;
}

std::vector<AgentOutput> run_in_agents(Session& session, const std::vector<AgentPod>& pods,
                                       const std::vector<std::string>& arguments) {
  std::vector<AgentOutput> outputs(pods.size());
  std::vector<std::size_t> runnable;
  std::map<std::string, bool> allowed_in_namespace;
  for (std::size_t i = 0; i < pods.size(); ++i) {
    const auto& name = pods[i].name;
    outputs[i].problem = pods[i].problem;
    if (!pods[i].problem.empty()) continue;
    const auto [allowed, is_new] = allowed_in_namespace.try_emplace(name.namespace_name);
    if (is_new) allowed->second = may_exec_in(session, {name.namespace_name});
    if (allowed->second || may_exec_in(session, name)) {
      runnable.push_back(i);
    } else {
      outputs[i] = {
          .problem = "you may not create pods/exec in the namespace " + name.namespace_name,
          .forbidden = true};
    }
  }

  std::atomic<std::size_t> taken = 0;
  const auto work = [&] {
    for (auto turn = taken++; turn < runnable.size(); turn = taken++)
      outputs[runnable[turn]] = run_in_agent(session, pods[runnable[turn]], arguments);
  };
  std::vector<std::jthread> threads(std::min(most_kubectls, runnable.size()));
  for (auto& thread : threads) thread = std::jthread(work);
  threads.clear();
  return outputs;
}

}  // namespace polydra::controller::kubectl
