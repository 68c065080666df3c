// Which agents `devices` asks, and what they answer.
#include "controller/kubectl/fleet/devices.hpp"
#include "controller/kubectl/fleet/phrases.hpp"

namespace polydra::controller::kubectl::fleet {
namespace {

Device parse_agent_device(const Json& json) {
  const auto text = [](const Json& object, std::string_view key) {
    return core::printable(text_of(object, key));
  };
  Device device{{.name = text(json, "name"),
                 .model = text(json, "model"),
                 .health = text(json, "health"),
                 .reason = text(json, "reason"),
                 .since = time_of(json, "since").value_or(0),
                 .secondary = text_of(json, "kind") == "secondary",
                 .excluded = bool_of(json, "excluded")},
                "",
                text(json, "driver"),
                Source::agent};
  if (device.secondary) device.chips = texts_of(json, "chips");
  if (const auto& cordon = member(json, "cordon"); cordon.is_object()) {
    device.cordon = {text(cordon, "device"), text(cordon, "by"), text(cordon, "reason"),
                     time_of(cordon, "time").value_or(0), bool_of(cordon, "automatic")};
  }
  for (const auto& holder : items_of(json, "holders")) {
    add_once(device.holders, {text(holder, "namespace"), text(holder, "pod"), text(holder, "claim"),
                              text(holder, "via"), bool_of(holder, "admin")});
  }
  return device;
}

/// Older agents do not name a partition's chip, but it has the same PCI address.
std::vector<std::string> chips_at_address_of(const Json& part, const Json& all) {
  std::vector<std::string> chips;
  for (const auto& other : all) {
    if (text_of(other, "kind") == "primary" && !text_of(other, "pci_address").empty() &&
        member(other, "pci_address") == member(part, "pci_address"))
      chips.push_back(text_of(other, "name"));
  }
  return chips;
}

/// The nodes that have pools, and whether each of their pools has the annotation.
std::map<std::string, bool> annotated_by_node(const Survey& survey) {
  std::map<std::string, bool> annotated;
  for (const auto& pool : survey.pools)
    annotated.try_emplace(pool.node, true).first->second &= !pool.states.empty();
  return annotated;
}

std::vector<std::string> resources_on(const Survey& survey, const std::string& name) {
  std::vector<std::string> names;
  if (const auto* node = entry_of(survey.nodes, name)) {
    for (const auto& entry : node->capacity) names.push_back(entry.first);
  }
  return names;
}

/// `alike` are the agents of nodes with the same resources, which may well be NICs or the like.
void add_if_promising(const Survey& survey, const std::vector<const AgentPod*>& alike,
                      std::vector<AgentPod>& chosen) {
  const auto* first = entry_of(survey.answers, alike.front()->node);
  if (first == nullptr) {
    chosen.push_back(*alike.front());
  } else if (!first->devices.empty()) {
    for (const auto* agent : alike) chosen.push_back(*agent);
  }
}

}  // namespace

std::vector<Device> parse_agent_devices(const std::string& output) {
  const auto list = core::parse_json(output, "the agent's answer");
  if (!list.is_array()) throw Error("the agent's answer is not a list of devices");
  std::vector<Device> devices;
  for (const auto& json : list) {
    auto& device = devices.emplace_back(parse_agent_device(json));
    if (device.secondary && !json.contains("chips")) device.chips = chips_at_address_of(json, list);
  }
  return devices;
}

bool is_accelerator(const std::string& resource) {
  return resource.ends_with("/device") || !built_in_driver_of(resource).empty();
}

std::vector<AgentPod> agents_to_ask(const Survey& survey) {
  const auto annotated = annotated_by_node(survey);
  std::vector<AgentPod> chosen;
  std::map<std::vector<std::string>, std::vector<const AgentPod*>> by_resources;
  for (const auto& [node, agent] : survey.agents) {
    const auto* is_annotated = entry_of(annotated, node);
    if (!agent.problem.empty() || (is_annotated != nullptr && *is_annotated)) continue;
    const auto names =
        agent.mode == "device-plugin" ? resources_on(survey, node) : std::vector<std::string>();
    if (is_annotated != nullptr || node == survey.named_node ||
        std::ranges::any_of(names, is_accelerator)) {
      chosen.push_back(agent);
    } else if (!names.empty()) {
      by_resources[names].push_back(&agent);
    }
  }
  for (const auto& group : by_resources) add_if_promising(survey, group.second, chosen);
  std::erase_if(chosen, [&](const AgentPod& agent) { return survey.answers.contains(agent.node); });
  return chosen;
}

std::vector<std::string> counted_nodes(const Survey& survey) {
  const auto with_pools = annotated_by_node(survey);
  std::vector<std::string> names;
  for (const auto& [name, node] : survey.nodes) {
    const auto* agent = entry_of(survey.agents, name);
    const auto* answer = entry_of(survey.answers, name);
    // Beside an agent in DRA mode, a resource is a leftover or another plugin's.
    if (with_pools.contains(name) || (agent != nullptr && agent->mode == "dra") ||
        (answer != nullptr && answer->problem.empty()))
      continue;
    if (std::ranges::any_of(resources_on(survey, name), is_accelerator)) names.push_back(name);
  }
  return names;
}

}  // namespace polydra::controller::kubectl::fleet
