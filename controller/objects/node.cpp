#include "controller/objects/node.hpp"

namespace polydra::controller {

std::optional<Node> Node::parse(const Json& object) {
  Node node{.meta = parse_meta(object),
            .ready = is_condition_true(object, "Ready"),
            .cordoned = bool_of(member(object, "spec"), "unschedulable"),
            .boot_id = text_of(member(member(object, "status"), "nodeInfo"), "bootID"),
            .os_image = text_of(member(member(object, "status"), "nodeInfo"), "osImage")};
  for (const auto& entry : items_of(member(object, "metadata"), "managedFields")) {
    if (member(member(entry, "fieldsV1"), "f:spec").contains("f:unschedulable"))
      node.cordoned_by.push_back(text_of(entry, "manager"));
  }
  return node;
}

NodeSelection::Requirement NodeSelection::Requirement::parse(const Json& json, bool of_field) {
  const auto key = text_of(json, "key");
  Requirement parsed{of_field ? std::nullopt : std::optional(key), text_of(json, "operator"),
                     texts_of(json, "values")};
  const auto& [label, operation, values] = parsed;
  const auto problem =
      fmt::format("in the node affinity, {} {}", quote(key), core::printable(operation));
  if (of_field && key != "metadata.name")
    throw Error("{}: the only field is metadata.name", problem);
  if (operation == "In" || operation == "NotIn") {
    if (values.empty()) throw Error("{} needs values", problem);
  } else if (operation == "Exists" || operation == "DoesNotExist") {
    if (!values.empty()) throw Error("{} takes no values", problem);
  } else if (operation == "Gt" || operation == "Lt") {
    if (values.size() != 1 || !core::parse_int(values[0]))
      throw Error("{} needs one value, a whole number", problem);
  } else {
    throw Error("{}: the operators are In, NotIn, Exists, DoesNotExist, Gt and Lt", problem);
  }
  return parsed;
}

bool NodeSelection::Requirement::holds_for(const Meta& node) const {
  const bool exists = !label || node.labels.contains(*label);
  const auto value = label ? node.label(*label) : node.name;
  const bool listed = exists && std::ranges::find(values, value) != values.end();
  if (operation == "In") return listed;
  if (operation == "NotIn") return !listed;
  if (operation == "Exists") return exists;
  if (operation == "DoesNotExist") return !exists;
  const auto number = core::parse_int(value);
  const auto bound = core::parse_int(values.at(0));
  return number && (operation == "Gt" ? number > bound : number < bound);
}

NodeSelection NodeSelection::parse(const Json& spec) {
  NodeSelection selection;
  selection.labels_ = text_map_of(spec, "nodeSelector");
  const auto& required = member(member(member(spec, "affinity"), "nodeAffinity"),
                                "requiredDuringSchedulingIgnoredDuringExecution");
  if (required.is_null()) return selection;
  auto& terms = selection.terms_.emplace();
  for (const auto& json : items_of(required, "nodeSelectorTerms")) {
    auto& term = terms.emplace_back();
    for (const auto& one : items_of(json, "matchExpressions"))
      term.push_back(Requirement::parse(one, false));
    for (const auto& one : items_of(json, "matchFields"))
      term.push_back(Requirement::parse(one, true));
  }
  return selection;
}

std::string NodeSelection::unmet_by(
    const TextMap& labels, const std::function<bool(const std::string&)>& is_assumed) const {
  if (!terms_) return "";
  Meta node;
  node.labels = labels;
  const auto may_hold = [&](const Requirement& requirement) {
    const auto& label = requirement.label;
    return (label && !labels.contains(*label) && is_assumed(*label)) || requirement.holds_for(node);
  };
  std::vector<std::string> unmet;
  for (const auto& term : *terms_) {
    if (term.empty()) continue;
    const auto failed = std::ranges::find_if_not(term, may_hold);
    if (failed == term.end()) return "";
    unmet.push_back(
        quote(core::trimmed(fmt::format("{} {} {}", failed->label.value_or("metadata.name"),
                                        failed->operation, join(failed->values, ",")))));
  }
  return unmet.empty() ? "an affinity without requirements" : join(unmet, " or ");
}

bool NodeSelection::selects(const Meta& node) const {
  if (!std::includes(node.labels.begin(), node.labels.end(), labels_.begin(), labels_.end()))
    return false;
  const auto holds = [&](const Requirement& requirement) { return requirement.holds_for(node); };
  // As for the scheduler, an empty term selects nothing.
  return !terms_ || std::any_of(terms_->begin(), terms_->end(), [&](const Term& term) {
    return !term.empty() && std::ranges::all_of(term, holds);
  });
}

}  // namespace polydra::controller
