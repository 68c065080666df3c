#include "controller/configs/coverage.hpp"

namespace polydra::controller {
namespace {

struct NodeCover {
  /// Empty for a DaemonSet that is no config's.
  std::string config;
  std::string title;
  bool runs_agent = true;
  std::vector<NodeSelection> selections{};

  [[nodiscard]] bool covers(const Node& node) const {
    return node.may_be_linux() &&
           std::ranges::any_of(selections, [&](const auto& one) { return one.selects(node.meta); });
  }
  [[nodiscard]] bool conflicts_with(const NodeCover& other) const {
    return this != &other && !config.empty() && (runs_agent || !other.config.empty());
  }
};

struct Shared {
  std::string first_node{};
  std::size_t count = 0;
};

std::vector<NodeCover> list_covers(const CoverageInputs& given,
                                   const std::set<std::string>& frozen) {
  std::vector<NodeCover> all;
  for (const auto& [name, config] : given.configs) {
    if (config->meta.deleting) continue;
    auto& cover = all.emplace_back(NodeCover{name, "the config " + name, config->runs_agent()});
    try {
      cover.selections.push_back(selection_of(*config, given.defaults));
    } catch (const InvalidSpec&) {
      // The config reports that in its InvalidSpec condition.
    }
    const auto running = agents_of(*config, given.sets);
    if (running && frozen.contains(name)) cover.selections.push_back(running->selection);
  }
  for (const auto& [key, set] : given.sets) {
    const auto config = set->meta.label(config_label);
    const bool is_orphan = set->meta.owners.empty() && !given.configs.contains(config);
    if (set->meta.deleting || (!config.empty() && !is_orphan)) continue;
    const auto origin =
        config.empty() ? "in the chart, kubeletPlugin" : "left by the config " + config;
    all.push_back({"", fmt::format("the DaemonSet {} ({})", key, origin), true, {set->selection}});
  }
  return all;
}

std::string describe_sharing(const std::map<std::string, Shared>& conflicts) {
  std::vector<std::string> parts;
  parts.reserve(conflicts.size());
  for (const auto& [title, shared] : conflicts) {
    parts.push_back(
        fmt::format("the node {}{} with {}", shared.first_node,
                    shared.count > 1 ? fmt::format(" and {} more", shared.count - 1) : "", title));
  }
  return fmt::format("this config shares {}; it is not applied until each node has only one config",
                     join(parts));
}

TextMap collisions_among(const std::vector<NodeCover>& covers, const Objects<Node>& nodes) {
  std::map<std::string, std::map<std::string, Shared>> sharing;
  for (const auto& [name, node] : nodes) {
    std::vector<const NodeCover*> here;
    for (const auto& cover : covers) {
      if (cover.covers(*node)) here.push_back(&cover);
    }
    for (const auto* one : here) {
      for (const auto* other : here) {
        if (one->conflicts_with(*other))
          ++sharing[one->config].try_emplace(other->title, Shared{name}).first->second.count;
      }
    }
  }
  TextMap messages;
  for (const auto& [config, conflicts] : sharing) messages[config] = describe_sharing(conflicts);
  return messages;
}

}  // namespace

std::optional<AgentSet> AgentSet::parse(const Json& object) {
  const auto& pod = member(member(object, "spec"), "template");
  // Other programs call themselves agents too.
  if (!parse_meta(pod).annotations.contains("polydra.dev/config")) return std::nullopt;
  const auto count = [&](const char* key) {
    return int_of(member(object, "status"), key).value_or(0);
  };
  AgentSet set{.meta = parse_meta(object),
               .desired = count("desiredNumberScheduled"),
               .scheduled = count("currentNumberScheduled"),
               .updated = count("updatedNumberScheduled"),
               .ready = count("numberReady")};
  set.observed = count("observedGeneration") >= set.meta.generation;
  try {
    set.selection = NodeSelection::parse(member(pod, "spec"));
  } catch (const Error&) {
    set.selection = NodeSelection::none();  // The DaemonSet controller cannot use it either.
  }
  return set;
}

NodeSelection selection_of(const AcceleratorConfig& config, const Json& defaults) {
  try {
    return NodeSelection::parse(config.spec_over(defaults));
  } catch (const Error& error) {
    throw InvalidSpec("{}", error.what());
  }
}

std::shared_ptr<const AgentSet> agents_of(const AcceleratorConfig& config,
                                          const Objects<AgentSet>& sets) {
  for (const auto& set : sets) {
    if (set.second->meta.label(config_label) == config.meta.name) return set.second;
  }
  return nullptr;
}

// A config that is held back goes on covering the nodes of its old DaemonSet, which may hold back
// another. Old nodes count only once a config is held back, or two could never swap their nodes.
TextMap find_collisions(const CoverageInputs& inputs, const Objects<Node>& nodes) {
  for (auto frozen = inputs.invalid;;) {
    auto collisions = collisions_among(list_covers(inputs, frozen), nodes);
    const auto before = frozen.size();
    for (const auto& collision : collisions) frozen.insert(collision.first);
    if (frozen.size() == before) return collisions;
  }
}

}  // namespace polydra::controller
