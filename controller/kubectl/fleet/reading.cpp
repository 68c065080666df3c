#include "controller/kubectl/fleet/reading.hpp"

#include "controller/kubectl/fleet/phrases.hpp"
#include "core/base/names.hpp"

namespace polydra::controller::kubectl::fleet {
namespace {

constexpr Resource fleet_nodes = resources::nodes.with(
    "metadata{labels annotations} spec{unschedulable taints} "
    "status{capacity allocatable conditions{type status}}",
    Resource::no_limit);
constexpr Resource claim_allocations = resources::claims.with(
    "status{reservedFor{resource name} allocation{devices{results{"
    "request driver pool device adminAccess shareID consumedCapacity}}}}",
    Resource::no_limit);
constexpr Resource pod_limits = resources::pods.with(
    "spec{nodeName containers{resources{limits}} initContainers{restartPolicy resources{limits}}}");

/// Like Api::list, but `add` puts each object into the result as it sees fit.
template <class Result, class Add>
Result collect(Session& session, const Resource& resource, const std::string& namespace_name,
               const std::string& query, const Add& add) {
  auto& api = session.api();
  Result result;
  if (!api.api_version(resource)) return result;
  const auto path = api.path(resource, {namespace_name}) + (query.empty() ? "" : "?" + query);
  api.client().list(path, session.call(),
                    {selection_for(resource), [&] { result.clear(); },
                     [&](const Json& object) { add(result, object); }});
  return result;
}

std::string name_in(const Json& object) { return text_of(member(object, "metadata"), "name"); }

std::vector<Allocation> allocations_of(Session& session, const std::string& namespace_name) {
  return collect<std::vector<Allocation>>(session, claim_allocations, namespace_name, "",
                                          [](auto& all, const Json& claim) {
                                            for (auto& allocation : allocations_in(claim))
                                              all.push_back(std::move(allocation));
                                          });
}

}  // namespace

DeviceFields DeviceFields::all() {
  DeviceFields fields;
  fields.all_attributes_ = true;
  fields.add_amounts();
  return fields;
}

void DeviceFields::add(const std::vector<cel::Selector>& selectors) {
  for (const auto& selector : selectors) {
    const auto fields = selector.fields();
    if (!fields) all_attributes_ = capacities_ = true;
    for (const auto& field : fields.value_or(std::vector<cel::FieldName>())) {
      capacities_ |= field.is_capacity;
      if (!field.is_capacity) add_attribute(field.domain + "/" + field.name);
    }
  }
}

void DeviceFields::add(const Rules& rules, const std::optional<Classes>& classes) {
  for (const auto& rule : rules) {
    add(rule.selectors);
    if (const auto* named = classes ? entry_of(*classes, rule.class_name) : nullptr)
      add(named->selectors);
  }
}

void DeviceFields::add_attribute(const std::string& name) {
  // No device has such a name, and it could hold the syntax of a list of fields.
  if (!core::is_qualified_name(name)) return;
  // A driver may publish the names of its own domain without the domain.
  attributes_.insert({name, name.substr(name.find('/') + 1)});
}

std::string DeviceFields::text() const {
  const auto names = join({attributes_.begin(), attributes_.end()}, " ");
  const auto body = fmt::format(
      "taints allowMultipleAllocations attributes{}{}{}", all_attributes_ ? "" : "{" + names + "}",
      capacities_ ? " capacity" : "", counters_ ? " consumesCounters" : "");
  return fmt::format("{1}devices{{name {0} basic{{{0}}}}}", body,
                     counters_ ? "sharedCounters " : "");
}

Rules read_rules(Session& session) {
  return collect<Rules>(session, resources::taint_rules, "", "",
                        [](auto& rules, const Json& object) {
                          if (auto rule = eviction::TaintRule::parse_any_effect(object))
                            rules.push_back(std::move(*rule));
                        });
}

Classes read_classes(Session& session) {
  return collect<Classes>(session, resources::device_classes, "", "",
                          [](auto& classes, const Json& object) {
                            classes.emplace(name_in(object), DeviceClass::parse(object));
                          });
}

std::vector<Pool> read_slices(Session& session, const std::string& query,
                              const DeviceFields& fields, States states) {
  const auto kept = fmt::format(
      "metadata{{labels annotations{{{}}}}} spec{{driver pool nodeName nodeSelector {}}}",
      core::device_states_annotation, fields.text());
  return collect<std::vector<Pool>>(
      session, resources::slices.with(kept, Resource::no_limit), "", query,
      [&](auto& slices, const Json& slice) { slices.push_back(parse_slice(slice, states)); });
}

Allocations read_allocations(Session& session) {
  const auto& own_namespace = session.namespace_name();
  if (auto all = if_allowed([&] { return allocations_of(session, ""); })) return {std::move(*all)};
  if (auto own = if_allowed([&] { return allocations_of(session, own_namespace); })) {
    return {std::move(*own),
            fmt::format("you may not list the ResourceClaims of all namespaces, so only holders "
                        "in {} are known",
                        own_namespace)};
  }
  return {{}, "you may not list ResourceClaims, so the holders of devices are not known"};
}

Nodes read_nodes(Session& session, const std::string& name, const std::string& label_selector) {
  const auto add = [&](Nodes& nodes, const Json& object) {
    if (name.empty() || name_in(object) == name)
      nodes.emplace(name_in(object), FleetNode::parse(object));
  };
  if (name.empty() || !label_selector.empty()) {
    return collect<Nodes>(session, fleet_nodes, "",
                          label_selector.empty() ? "" : label_query(label_selector), add);
  }
  Nodes nodes;
  if (const auto object = session.api().find(fleet_nodes, {"", name})) add(nodes, *object);
  return nodes;
}

LimitUsers read_limit_users(Session& session, const std::string& node) {
  const auto query =
      field_query(fmt::format("spec.nodeName{}={},status.phase!=Succeeded,status.phase!=Failed",
                              node.empty() ? "!" : "", node));
  return collect<LimitUsers>(session, pod_limits, "", query, [](auto& users, const Json& pod) {
    if (auto limits = limits_of(pod); !limits.empty()) {
      users[text_of(member(pod, "spec"), "nodeName")].push_back(
          {{text_of(member(pod, "metadata"), "namespace"), name_in(pod)}, std::move(limits)});
    }
  });
}

}  // namespace polydra::controller::kubectl::fleet
