#include "controller/rank_injection/pod.hpp"

namespace polydra::controller::rank_injection {
namespace {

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
  auto devices = core::read_pod_devices(object);
  for (const auto& claim : devices.claims) pod.claims[claim.name] = claim;
  for (auto& asked : devices.containers) {
    const auto& json = object.at(Json::json_pointer(asked.path));
    auto& container =
        pod.containers.emplace_back(Container{std::move(asked), items_of(json, "env")});
    for (const auto& source : items_of(json, "envFrom"))
      container.env_from_prefixes.push_back(text_of(source, "prefix"));
  }
  return pod;
}

}  // namespace polydra::controller::rank_injection
