#include "controller/wiring/pod.hpp"

#include "controller/wiring/yaml_documents.hpp"
#include "core/base/quantity.hpp"

namespace polydra::controller::wiring {
namespace {

Container parse_container(const Json& json, Container::Role role, std::string path) {
  Container container{text_of(json, "name"), role, std::move(path), items_of(json, "env")};
  for (const auto& source : items_of(json, "envFrom"))
    container.env_from_prefixes.push_back(text_of(source, "prefix"));
  const auto& resources = member(json, "resources");
  for (const auto* kind : {"requests", "limits"}) {
    for (const auto& [name, quantity] : members_of(resources, kind)) {
      if (const auto amount = core::parse_quantity(scalar_text(quantity).value_or("")))
        container.amounts[name] = *amount;
    }
  }
  for (const auto& claim : items_of(resources, "claims"))
    container.claims.push_back({text_of(claim, "name"), text_of(claim, "request")});
  return container;
}

TextMap labels_fixed_by(const Json& term) {
  TextMap labels;
  for (const auto& expression : items_of(term, "matchExpressions")) {
    const auto values = texts_of(expression, "values");
    if (text_of(expression, "operator") == "In" && values.size() == 1)
      labels[text_of(expression, "key")] = values.front();
  }
  return labels;
}

TextMap required_node_labels(const Json& spec) {
  const auto& required = member(member(member(spec, "affinity"), "nodeAffinity"),
                                "requiredDuringSchedulingIgnoredDuringExecution");
  const auto& terms = items_of(required, "nodeSelectorTerms");
  auto agreed = terms.empty() ? TextMap() : labels_fixed_by(terms.front());
  for (const auto& term : terms) {
    auto fixed = labels_fixed_by(term);
    std::erase_if(agreed, [&](const auto& label) { return fixed[label.first] != label.second; });
  }
  auto labels = text_map_of(spec, "nodeSelector");
  labels.merge(agreed);
  return labels;
}

}  // namespace

Pod parse_pod(const Json& object) {
  const auto& spec = member(object, "spec");
  Pod pod{.meta = parse_meta(object),
          .hostname = text_of(spec, "hostname"),
          .subdomain = text_of(spec, "subdomain"),
          .node_labels = required_node_labels(spec)};
  pod.name =
      pod.meta.name.empty() ? text_of(member(object, "metadata"), "generateName") : pod.meta.name;
  const auto dns = text_of(spec, "dnsPolicy");
  pod.uses_cluster_dns = dns == "None" || dns == "ClusterFirstWithHostNet" ||
                         (dns != "Default" && !bool_of(spec, "hostNetwork"));
  for (const auto& claim : items_of(spec, "resourceClaims")) {
    const auto name = text_of(claim, "resourceClaimName");
    pod.claims[text_of(claim, "name")] = {
        name.empty() ? text_of(claim, "resourceClaimTemplateName") : name, name.empty()};
  }
  std::size_t index = 0;
  for (const auto& json : items_of(spec, "containers")) {
    pod.containers.push_back(
        parse_container(json, Container::Role::main, fmt::format("/spec/containers/{}", index++)));
  }
  index = 0;
  for (const auto& json : items_of(spec, "initContainers")) {
    const auto role = text_of(json, "restartPolicy") == "Always" ? Container::Role::sidecar
                                                                 : Container::Role::init;
    pod.containers.push_back(
        parse_container(json, role, fmt::format("/spec/initContainers/{}", index++)));
  }
  return pod;
}

}  // namespace polydra::controller::wiring
