#include "controller/objects/meta.hpp"

namespace polydra::controller {
namespace {

std::string value_or_empty(const TextMap& texts, const std::string& key) {
  const auto found = texts.find(key);
  return found == texts.end() ? "" : found->second;
}

}  // namespace

std::string Meta::label(const std::string& key) const { return value_or_empty(labels, key); }

std::string Meta::annotation(const std::string& key) const {
  return value_or_empty(annotations, key);
}

const Owner* Meta::controller() const {
  const auto found = std::find_if(owners.begin(), owners.end(),
                                  [](const Owner& owner) { return owner.controller; });
  return found == owners.end() ? nullptr : &*found;
}

bool Meta::is_owned_by(const std::string& owner_uid) const {
  return std::any_of(owners.begin(), owners.end(),
                     [&](const Owner& owner) { return owner.uid == owner_uid; });
}

Meta parse_meta(const Json& object) {
  const auto& json = member(object, "metadata");
  Meta meta{{text_of(json, "namespace"), text_of(json, "name")},
            text_of(json, "uid"),
            {text_of(json, "resourceVersion")},
            int_of(json, "generation").value_or(0),
            time_of(json, "creationTimestamp").value_or(0),
            member(json, "deletionTimestamp").is_string(),
            text_map_of(json, "labels"),
            text_map_of(json, "annotations")};
  meta.annotations.erase("kubectl.kubernetes.io/last-applied-configuration");
  for (const auto& owner : items_of(json, "ownerReferences")) {
    meta.owners.push_back({text_of(owner, "apiVersion"), text_of(owner, "kind"),
                           text_of(owner, "name"), text_of(owner, "uid"),
                           bool_of(owner, "controller")});
  }
  return meta;
}

Json owner_json(const Owner& owner) {
  return {{"apiVersion", owner.api_version},
          {"kind", owner.kind},
          {"name", owner.name},
          {"uid", owner.uid},
          {"controller", owner.controller}};
}

const Json& condition_of(const Json& object, std::string_view type) {
  static const Json none;
  for (const auto& condition : items_of(member(object, "status"), "conditions")) {
    if (text_of(condition, "type") == type) return condition;
  }
  return none;
}

bool is_condition_true(const Json& object, std::string_view type) {
  return text_of(condition_of(object, type), "status") == "True";
}

}  // namespace polydra::controller
