#include "controller/runtime/lookup.hpp"

#include "core/base/names.hpp"

namespace polydra::controller {

Lookup file_lookup(const std::string& namespace_name, const std::vector<Json>& documents) {
  const auto all = [namespace_name, &documents](const Resource& resource, const std::string& name) {
    std::vector<Json> found;
    for (const auto& object : documents) {
      if (text_of(object, "kind") != resource.kind) continue;
      const auto meta = parse_meta(object);
      const bool near = meta.namespace_name.empty() || namespace_name.empty() ||
                        meta.namespace_name == namespace_name;
      if (near && (name.empty() || meta.name == name)) found.push_back(object);
    }
    return found;
  };
  const auto find = [all](const Resource& resource, const std::string& name) {
    auto found = all(resource, name);
    if (found.size() > 1 && !name.empty())
      throw Error("the file has the {} {} twice", resource.kind, quote(name));
    return found.size() == 1 ? std::make_optional(std::move(found[0])) : std::nullopt;
  };
  return {find, [all] { return all(resources::device_classes, ""); }, true};
}

Lookup cluster_lookup(Api& api, const std::string& namespace_name, TimePoint deadline) {
  const auto find = [&api, namespace_name, deadline](
                        const Resource& resource, const std::string& name) -> std::optional<Json> {
    if (Clock::now() > deadline) throw Error("the API server is too slow with its look-ups");
    // Nothing has such a name, and it must not get into a path.
    if (!core::is_dns_subdomain(name) || !core::is_dns_label(namespace_name)) return std::nullopt;
    if (!api.api_version(resource)) return std::nullopt;
    const bool is_global = resource.kind == resources::device_classes.kind;
    auto object = api.find(resource, {is_global ? "" : namespace_name, name});
    if (const auto field = object ? omitted_field(*object) : ""; !field.empty()) {
      throw Refusal("{} of the {} {} is too large to be read; shorten it", field, resource.kind,
                    quote(name));
    }
    return object;
  };
  const auto device_classes = [&api] {
    return api.api_version(resources::device_classes) ? api.list(resources::device_classes)
                                                      : std::vector<Json>();
  };
  return {find, device_classes};
}

const Json& requested_devices(const Json& object, bool is_template) {
  const auto& spec = member(object, "spec");
  return member(is_template ? member(spec, "spec") : spec, "devices");
}

Json::array_t alternatives_of(const Json& request) {
  if (const auto& listed = items_of(request, "firstAvailable"); !listed.empty()) return listed;
  // v1beta1 has no `exactly`.
  return Json::array_t(1, request.contains("exactly") ? request["exactly"] : request);
}

}  // namespace polydra::controller
