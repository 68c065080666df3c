#include "controller/tpu_limits/conversion.hpp"

#include <algorithm>

#include "controller/node_pools/design/keys.hpp"
#include "controller/objects/node_selection.hpp"

namespace polydra::controller::tpu_limits {
namespace {

constexpr const char* class_prefix = "deviceclass.resource.kubernetes.io/";
constexpr const char* gke_dra_label = "cloud.google.com/gke-tpu-dra-driver";

/// JSON Patch cannot add to a list or an object that is missing, so this then adds that instead.
class PatchWriter {
 public:
  PatchWriter(const Json& pod, Json& patch) : pod_(pod), patch_(patch) {}

  void append(const Json::json_pointer& list, const Json::array_t& items) {
    if (!has(list)) return add(list, items);
    for (const auto& item : items) add(list / "-", item);
  }

  void set(const Json::json_pointer& object, const std::string& key, const Json& value) {
    if (!has(object)) return add(object, {{key, value}});
    add(object / key, value);
  }

 private:
  [[nodiscard]] bool has(const Json::json_pointer& path) const {
    return pod_.contains(path) && !pod_.at(path).is_null();
  }

  void add(const Json::json_pointer& path, const Json& value) {
    patch_.push_back({{"op", "add"}, {"path", path.to_string()}, {"value", value}});
  }

  const Json& pod_;
  Json& patch_;
};

std::string limits_text(const rank_injection::Pod& pod, const std::string& resource) {
  std::vector<std::string> limits;
  for (const auto& container : pod.containers) {
    if (const auto amount = container.amount_of(resource); amount != 0)
      limits.push_back(fmt::format("{}={}", container.name, amount));
  }
  return join(limits, ",");
}

}  // namespace

std::optional<LimitClass> LimitClass::parse(const Json& object) {
  const auto meta = parse_meta(object);
  return LimitClass{{{"", meta.name}, meta.uid, {}, 0, meta.created},
                    text_of(member(object, "spec"), "extendedResourceName")};
}

std::optional<TpuNode> TpuNode::parse(const Json& object) {
  // Unlike what is allocatable, the capacity outlasts a restart of the plugin.
  const auto chips = text_of(member(member(object, "status"), "capacity"), tpu_resource);
  auto meta = parse_meta(object);
  TpuNode node{{{"", meta.name}}, !chips.empty() && chips != "0"};
  if (!node.has_device_plugin && meta.label(gke_dra_label) != "true") return std::nullopt;
  node.meta.labels = std::move(meta.labels);
  return node;
}

std::shared_ptr<const LimitClass> class_behind(const std::string& resource,
                                               const Objects<LimitClass>& classes) {
  // Of several, Kubernetes takes the newest, and then the first by name.
  std::shared_ptr<const LimitClass> chosen;
  for (const auto& [name, one] : classes) {
    const bool serves = one->extended_resource == resource || class_prefix + name == resource;
    if (serves && (!chosen || one->meta.created > chosen->meta.created)) chosen = one;
  }
  return chosen;
}

bool may_use_device_plugin(const Json& pod, const Objects<TpuNode>& nodes) {
  const auto selection = NodeSelection::parse(member(pod, "spec"));
  bool fits_dra_node = false;
  for (const auto& [name, node] : nodes) {
    if (!selection.selects(node->meta)) continue;
    if (node->has_device_plugin) return true;
    fits_dra_node = true;
  }
  // GKE makes or scales a pool for such a pod, and runs its own device plugin there.
  const auto labels = rank_injection::parse_pod(pod).node_labels;
  return !fits_dra_node && labels.contains(pools::keys::topology) &&
         !labels.contains(gke_dra_label);
}

std::vector<std::string> limits_in(const Json& pod, const std::string& driver) {
  const auto parsed = rank_injection::parse_pod(pod);
  std::vector<std::string> names{tpu_resource, class_prefix + driver};
  std::erase_if(names, [&](const auto& name) { return limits_text(parsed, name).empty(); });
  return names;
}

bool restores_limits(const Json& pod, const Json& before, const std::string& resource) {
  const auto old = rank_injection::parse_pod(before);
  return limits_text(old, resource).empty() &&
         limits_text(rank_injection::parse_pod(pod), resource) ==
             old.meta.annotation(limits_annotation);
}

Json removal_patch(const Json& pod, const std::string& resource) {
  auto patch = Json::array();
  for (const auto& container : rank_injection::parse_pod(pod).containers) {
    for (const auto* kind : {"limits", "requests"}) {
      const auto path = Json::json_pointer(container.path) / "resources" / kind / resource;
      if (pod.contains(path)) patch.push_back({{"op", "remove"}, {"path", path.to_string()}});
    }
  }
  return patch;
}

Json conversion_patch(const Json& pod, const std::string& resource, const Layout& layout,
                      const std::string& claim_template) {
  const auto parsed = rank_injection::parse_pod(pod);
  std::string claim = "polydra-tpu";
  for (int number = 2; parsed.claims.contains(claim); ++number)
    claim = fmt::format("polydra-tpu-{}", number);

  auto patch = removal_patch(pod, resource);
  PatchWriter writer(pod, patch);
  for (const auto& container : parsed.containers) {
    const auto block = layout.containers.find(container.name);
    if (block == layout.containers.end()) continue;
    Json::array_t uses;
    for (const auto position : layout.blocks[block->second].requests)
      uses.push_back({{"name", claim}, {"request", request_name(position)}});
    writer.append(Json::json_pointer(container.path + "/resources/claims"), uses);
  }
  const Json source{{"name", claim}, {"resourceClaimTemplateName", claim_template}};
  writer.append(Json::json_pointer("/spec/resourceClaims"), Json::array_t(1, source));
  writer.set(Json::json_pointer("/metadata/annotations"), limits_annotation,
             limits_text(parsed, resource));
  return patch;
}

}  // namespace polydra::controller::tpu_limits
