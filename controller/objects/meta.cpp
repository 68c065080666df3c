#include "controller/objects/meta.hpp"

#include "core/base/clock.hpp"
#include "core/base/names.hpp"

namespace polydra::controller {

std::optional<std::time_t> time_of(const Json& object, std::string_view key) {
  return core::parse_timestamp(text_of(object, key));
}

std::time_t wall_time() {
  return std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
}

TimePoint steady_time(std::time_t time) {
  constexpr std::time_t day = 86'400;
  const auto now = wall_time();
  const auto near = std::chrono::system_clock::from_time_t(std::clamp(time, now - day, now + day));
  return after(near - std::chrono::system_clock::now());
}

const Owner* Meta::controller() const {
  const auto found =
      std::ranges::find_if(owners, [](const Owner& owner) { return owner.controller; });
  return found == owners.end() ? nullptr : &*found;
}

bool Meta::is_owned_by(const std::string& owner_uid) const {
  return std::ranges::any_of(owners, [&](const Owner& owner) { return owner.uid == owner_uid; });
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

bool is_label_key(std::string_view key) {
  const auto slash = key.find('/');
  if (slash == std::string_view::npos) return !key.empty() && is_label_value(key);
  const auto name = key.substr(slash + 1);
  return core::is_dns_subdomain(key.substr(0, slash)) && !name.empty() && is_label_value(name);
}

bool is_label_value(std::string_view value) {
  const auto allowed = [](char c) {
    return core::is_alphanumeric(c) || c == '-' || c == '_' || c == '.';
  };
  return value.empty() ||
         (value.size() <= core::max_label_length && core::is_alphanumeric(value.front()) &&
          core::is_alphanumeric(value.back()) && std::ranges::all_of(value, allowed));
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
