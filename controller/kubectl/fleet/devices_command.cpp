#include "controller/kubectl/fleet/devices_command.hpp"

#include "controller/kubectl/fleet/device_output.hpp"
#include "controller/kubectl/fleet/phrases.hpp"
#include "controller/kubectl/fleet/reading.hpp"
#include "core/base/names.hpp"
#include "core/base/terminal.hpp"

namespace polydra::controller::kubectl::fleet {
namespace {

using Notes = std::vector<std::string>;

template <class Result>
Result or_note(std::optional<Result> result, Notes& notes, std::string_view note) {
  if (!result) notes.emplace_back(note);
  return std::move(result).value_or(Result());
}

/// Returns false if slices may not be listed.
bool read_pools(Session& session, Survey& survey, Notes& notes) {
  auto claims = std::async(std::launch::async, [&] { return read_allocations(session); });
  // The rules come first, since they say which attributes are needed.
  const auto rules = or_note(if_allowed([&] { return read_rules(session); }), notes,
                             "you may not list DeviceTaintRules, so their taints are not shown");
  std::optional<Classes> classes;
  if (std::ranges::any_of(rules, [](const auto& rule) { return !rule.class_name.empty(); }))
    classes = if_allowed([&] { return read_classes(session); });
  DeviceFields fields;
  fields.add(rules, classes);
  auto query = label_query("app.kubernetes.io/managed-by=polydra");
  if (!survey.named_node.empty()) query += "&" + field_query("spec.nodeName=" + survey.named_node);
  auto slices = if_allowed([&] { return read_slices(session, query, fields); });
  auto allocations = claims.get();
  if (!slices) {
    notes.emplace_back("you may not list ResourceSlices, so nodes in DRA mode are left out");
    return false;
  }
  survey.knows_all_claims = allocations.gap.empty();
  if (!survey.knows_all_claims) notes.push_back(allocations.gap);
  survey.pools = assemble_pools(std::move(*slices), std::move(allocations.found));
  for (auto& note : apply_rules(rules, classes, survey.pools)) notes.push_back(std::move(note));
  return true;
}

AgentAnswer answer_from(const AgentOutput& output) {
  if (!output.problem.empty()) return {.problem = output.problem};
  if (output.text.empty())
    return {.problem = "'polydra devices' failed in the agent's pod: " + output.complaint};
  try {
    return {parse_agent_devices(output.text)};
  } catch (const Error& error) {
    return {.problem = error.what()};
  }
}

void ask_agents(Session& session, Survey& survey) {
  for (auto agents = agents_to_ask(survey); !agents.empty(); agents = agents_to_ask(survey)) {
    const auto outputs = run_in_agents(session, agents, {"devices", "-o", "json"});
    for (std::size_t i = 0; i < agents.size(); ++i)
      survey.answers[agents[i].node] = answer_from(outputs.at(i));
  }
}

void keep_selected_nodes(Survey& survey) {
  std::erase_if(survey.pools, [&](const Pool& pool) { return !survey.nodes.contains(pool.node); });
  std::erase_if(survey.agents,
                [&](const auto& agent) { return !survey.nodes.contains(agent.first); });
}

struct Surveyed {
  Survey survey{};
  Notes notes{};
  bool sees_slices = false;
};

Surveyed survey_cluster(Session& session, const DevicesOptions& options) {
  Surveyed result{{options.node}};
  auto& survey = result.survey;
  auto& notes = result.notes;
  auto nodes_read =
      read_meanwhile([&] { return read_nodes(session, options.node, options.node_selector); });
  auto agents_read = read_meanwhile([&] { return find_agent_pods(session, options.node); });
  result.sees_slices = read_pools(session, survey, notes);

  auto nodes = nodes_read.get();
  const bool selects = !options.node_selector.empty();
  if (!nodes && selects) throw Error("you may not list Nodes, which --selector needs");
  if (nodes && nodes->empty() && !options.node.empty() && !selects)
    throw Error("there is no Node {}", options.node);
  survey.nodes = or_note(std::move(nodes), notes,
                         "you may not read Nodes, so stale states and maintenance requests are not "
                         "marked, and a device plugin's node is shown only with --node");
  survey.agents = or_note(agents_read.get(), notes,
                          "you may not list the pods of all namespaces, so no agent is asked, and "
                          "one that is not running goes unnoticed");
  if (selects) keep_selected_nodes(survey);
  ask_agents(session, survey);
  if (const auto counted = counted_nodes(survey); !counted.empty()) {
    const auto only = counted.size() == 1 ? counted[0] : "";
    survey.limit_users = or_note(
        if_allowed([&] { return read_limit_users(session, only); }), notes,
        "you may not list the pods of all namespaces, so a device plugin's holders are not shown");
  }
  return result;
}

}  // namespace

int show_devices(Session& session, const DevicesOptions& options) {
  if (!options.node.empty() && !core::is_dns_subdomain(options.node))
    throw Error("{} is not the name of a node", quote(options.node));
  auto [survey, notes, sees_slices] = survey_cluster(session, options);
  auto [devices, caveats] = list_devices(survey);
  std::ranges::move(caveats, std::back_inserter(notes));
  const auto total = devices.size();
  std::erase_if(devices, [&](const Device& device) {
    return (options.unhealthy && device.health == "healthy") ||
           (options.cordoned && !device.cordon);
  });
  if (options.json) {
    write_devices_json(devices, core::show);
  } else if (!devices.empty()) {
    const auto [text, folded] = devices_table(devices, options.all, wall_time());
    core::show(text);
    if (folded > 0) {
      notes.push_back(fmt::format(
          "partitions and trays are folded into their chips' rows; --all lists those {} too",
          folded));
    }
  } else if (total > 0) {
    notes.push_back(fmt::format("of {}, none passes the filters", counted(total, "device")));
  } else if (sees_slices) {
    notes.emplace_back("no device was found; 'kubectl polydra doctor' looks for the cause");
  }
  for (const auto& note : notes) print_note(note);
  // An empty list must not pass for a healthy fleet.
  return total == 0 && !sees_slices ? 1 : 0;
}

}  // namespace polydra::controller::kubectl::fleet
