#include "controller/kubectl/maintenance/agent_requests.hpp"

#include "controller/kubectl/session.hpp"

namespace polydra::controller::kubectl {
namespace {

using core::MaintenanceAction;
using core::MaintenanceAnswer;
using core::MaintenanceRequest;

// An agent that watches its Node has answered a cordon long before.
constexpr auto usual_answer_time = 3s;

std::string own_user_name(Api& api) {
  try {
    const auto status =
        api.client().review("authentication.k8s.io", "SelfSubjectReview", {}, {after(30s)});
    return text_of(member(status, "userInfo"), "username");
  } catch (const ApiError& error) {
    // Kubernetes serves this from 1.28.
    if (error.status() != 404 && error.status() != 403) throw;
    return "";
  }
}

std::string nearest_node_text(Api& api, const std::string& name) {
  try {
    const auto names =
        api.list(resources::nodes.with(resources::identity), "", "",
                 [](const Json& node) { return std::optional(parse_meta(node).name); });
    return names.empty() ? "" : "; the nearest is " + core::nearest(name, names);
  } catch (const ApiError&) {
    return "";
  }
}

}  // namespace

AgentRequests::AgentRequests(Api& api, const MaintenanceOptions& options, const TimeLimit& limit,
                             std::vector<maintenance::Permission> more_permissions)
    : api_(api), options_(options), limit_(limit) {
  std::vector<maintenance::Permission> needed{{"get", "", "nodes", node_},
                                              {"patch", "", "nodes", node_},
                                              {"get", "", "events", {"default"}}};
  if (api.api_version(resources::slices))
    needed.push_back({"list", std::string(resources::dra), "resourceslices"});
  std::ranges::move(more_permissions, std::back_inserter(needed));
  user_ = own_user_name(api);
  if (const auto missing = maintenance::missing_permissions(api, needed); !missing.empty()) {
    throw Error(
        "{} has no RBAC permission to {}; the example device-maintainer.yaml has a ClusterRole for "
        "this command",
        user_.empty() ? "this user" : user_, join(missing));
  }
  require_node();
  pools_ = maintenance::read_pools(api, options.node);
  require_recent_agent();
}

void AgentRequests::require_node() {
  const auto node =
      api_.find(resources::nodes.with("status{conditions[type=Ready]{type status}}"), node_);
  if (!node)
    throw Error("there is no Node {}{}", quote(node_.name), nearest_node_text(api_, node_.name));
  node_is_ready_ = is_condition_true(*node, "Ready");
}

// One agent serves all of a node's drivers, so a single pool with states shows that it is recent.
void AgentRequests::require_recent_agent() const {
  if (pools_.empty() || std::ranges::any_of(pools_, [](const maintenance::Pool& pool) {
        return pool.has_states || !pool.is_whole;
      }))
    return;
  throw Error(
      "the agent on {} is too old for this command, since its ResourceSlices lack the annotation "
      "{}; upgrade Polydra on that node",
      node_.name, core::device_states_annotation);
}

MaintenanceAnswer AgentRequests::ask(MaintenanceAction action, bool is_repeat) {
  if (caught_signal() != 0) throw Error("interrupted; nothing more was asked of the agent");
  const MaintenanceRequest request{maintenance::new_request_id(),
                                   action,
                                   options_.device,
                                   user_,
                                   options_.reason,
                                   wall_time(),
                                   false,
                                   is_repeat};
  const bool is_reset = action == MaintenanceAction::reset;
  std::optional<MaintenanceAnswer> answer;
  try {
    const Json annotations{{annotation_key(request), annotation_value(request)}};
    api_.patch(resources::nodes.with(resources::identity), node_,
               {{"metadata", {{"annotations", annotations}}}});
    answer = await_answer(request);
  } catch (const Error&) {
    if (is_reset) withdraw(request);
    throw;
  }
  if (answer) {
    withdraw(request);
    return *answer;
  }
  const auto silence = fmt::format("the agent on {} has not answered {}{}", node_.name,
                                   limit_.text(), cause_of_silence());
  if (!is_reset) {
    throw Error(
        "{}. The request to {} {} stays on the Node, and the agent will act on it when it sees it; "
        "to take it back, run: kubectl annotate node {} {}-",
        silence, to_string(action), request.device, node_.name, annotation_key(request));
  }
  if (!withdraw(request)) throw Error("{}, and may yet reset {}", silence, request.device);
  throw Error(
      "{}. The request to reset {} is withdrawn; if the agent had already begun, it goes on, and "
      "the Node's Events will show the result",
      silence, request.device);
}

std::optional<MaintenanceAnswer> AgentRequests::await_answer(const MaintenanceRequest& request) {
  const auto late_from = after(usual_answer_time);
  for (core::Backoff poll(20ms, 1s); limit_.pause(poll.next());) {
    if (auto answer = maintenance::find_answer(api_, request.id)) return answer;
    if (Clock::now() < late_from) continue;
    const bool is_reset = request.action == MaintenanceAction::reset;
    // The agent may be in the middle of a reset whose request has since been replaced.
    if (!is_reset) require_still_on_node(request);
    if (std::exchange(has_noted_delay_, true)) continue;
    print_note(fmt::format("waiting for the agent on {}{}", node_.name,
                           is_reset ? " to reset " + request.device
                                    : "; one that may not watch its Node takes up to 25 s"));
  }
  return maintenance::find_answer(api_, request.id);
}

void AgentRequests::require_still_on_node(const MaintenanceRequest& request) {
  const auto key = annotation_key(request);
  const auto value =
      parse_meta(api_.find(maintenance::annotated_node, node_).value_or(Json())).annotation(key);
  if (value == annotation_value(request)) return;
  const auto others = core::maintenance_requests({{key, value}}).requests;
  throw Error("the request to {} {} was {} before the agent answered", to_string(request.action),
              request.device,
              others.empty() ? "removed from the Node"
                             : fmt::format("replaced by that of {} to {} it", quote(others[0].by),
                                           to_string(others[0].action)));
}

bool AgentRequests::withdraw(const MaintenanceRequest& request) {
  constexpr int most_conflicts = 10;
  const auto key = annotation_key(request);
  for (int conflicts = 0;; ++conflicts) {
    try {
      const auto node = parse_meta(api_.find(maintenance::annotated_node, node_).value_or(Json()));
      if (node.annotation(key) != annotation_value(request)) return true;
      const Json metadata{{"resourceVersion", node.version.text},
                          {"annotations", {{key, nullptr}}}};
      api_.patch(resources::nodes.with(resources::identity), node_, {{"metadata", metadata}});
      return true;
    } catch (const Error& error) {
      const auto* refusal = dynamic_cast<const ApiError*>(&error);
      if (refusal != nullptr && refusal->status() == 409 && conflicts < most_conflicts) continue;
      print_note(fmt::format(
          "cannot remove the request from the Node: {}; run: kubectl annotate node {} {}-",
          error.what(), node_.name, key));
      return false;
    }
  }
}

std::string AgentRequests::cause_of_silence() const {
  if (caught_signal() != 0) return "";
  if (!node_is_ready_) return " (the node is not ready)";
  if (pools_.empty())
    return " (check that the node has devices and a recent agent, which may create Events)";
  return " (check that it is running, and may create Events)";
}

}  // namespace polydra::controller::kubectl
