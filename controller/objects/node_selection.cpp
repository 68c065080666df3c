#include "controller/objects/node_selection.hpp"

namespace polydra::controller {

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
  const bool listed = exists && std::find(values.begin(), values.end(), value) != values.end();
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

bool NodeSelection::may_select(const TextMap& some_labels) const {
  Meta node;
  node.labels = some_labels;
  const auto may_hold = [&](const Requirement& requirement) {
    return (requirement.label && !some_labels.contains(*requirement.label)) ||
           requirement.holds_for(node);
  };
  const auto may_match = [&](const auto& label) {
    return !some_labels.contains(label.first) || some_labels.at(label.first) == label.second;
  };
  return std::all_of(labels_.begin(), labels_.end(), may_match) &&
         (!terms_ || std::any_of(terms_->begin(), terms_->end(), [&](const Term& term) {
           return !term.empty() && std::all_of(term.begin(), term.end(), may_hold);
         }));
}

bool NodeSelection::selects(const Meta& node) const {
  if (!std::includes(node.labels.begin(), node.labels.end(), labels_.begin(), labels_.end()))
    return false;
  const auto holds = [&](const Requirement& requirement) { return requirement.holds_for(node); };
  // As for the scheduler, an empty term selects nothing.
  return !terms_ || std::any_of(terms_->begin(), terms_->end(), [&](const Term& term) {
    return !term.empty() && std::all_of(term.begin(), term.end(), holds);
  });
}

}  // namespace polydra::controller
