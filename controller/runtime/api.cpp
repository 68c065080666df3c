#include "controller/runtime/api.hpp"

namespace polydra::controller {
namespace {

std::string root_of(const std::string& api_version) {
  return (api_version.find('/') == std::string::npos ? "/api/" : "/apis/") + api_version;
}

std::string api_version_of(const Resource& resource, std::string_view version) {
  return resource.group.empty() ? std::string(version)
                                : fmt::format("{}/{}", resource.group, version);
}

}  // namespace

core::Selection selection_for(const Resource& resource) {
  if (resource.fields.empty()) return {};
  return {fmt::format("metadata{{namespace name uid resourceVersion}} {}", resource.fields),
          resource.field_limit};
}

Api::Api(core::ApiClient& client, std::stop_token stop, std::function<void()> before_write,
         Duration timeout)
    : client_(client),
      stop_(std::move(stop)),
      before_write_(std::move(before_write)),
      timeout_(timeout) {}

core::CallContext Api::call() const { return {after(timeout_), stop_}; }

std::optional<std::string> Api::api_version(const Resource& resource) {
  if (!resource.optional) return api_version_of(resource, resource.versions);
  const auto served =
      discovery_.version(resource.group, resource.versions, resource.plural, call());
  return served ? std::optional(api_version_of(resource, *served)) : std::nullopt;
}

std::string Api::path(const Resource& resource, const ObjectName& name) {
  const auto version = api_version(resource);
  if (!version) throw Error("the cluster does not serve {}.{}", resource.plural, resource.group);
  auto path = root_of(*version);
  if (!name.namespace_name.empty()) path += "/namespaces/" + core::url_encoded(name.namespace_name);
  path += fmt::format("/{}", resource.plural);
  return name.name.empty() ? path : path + "/" + core::url_encoded(name.name);
}

std::optional<Json> Api::find(const Resource& resource, const ObjectName& name) {
  if (name.name.empty()) throw Error("cannot look up a {} without a name", resource.kind);
  try {
    return client_.get(path(resource, name), call(), selection_for(resource));
  } catch (const ApiError& error) {
    if (error.is_missing_object()) return std::nullopt;
    if (error.status() == 404) forget_version(resource);
    throw;
  }
}

std::vector<Json> Api::list(const Resource& resource, const std::string& namespace_name,
                            const std::string& query) {
  return list(resource, namespace_name, query,
              [](const Json& object) { return std::make_optional(object); });
}

Json Api::typed(const Resource& resource, Json object) {
  object["apiVersion"] = api_version(resource).value_or("");
  object["kind"] = resource.kind;
  return object;
}

Json Api::write(core::Request request, const core::Selection& selection) {
  before_write_();
  if (request.method != "DELETE") {
    request.path +=
        fmt::format("{}fieldManager={}", request.path.find('?') == std::string::npos ? '?' : '&',
                    field_manager);
  }
  return client_.fetch(std::move(request), call(), selection);
}

Json Api::create(const Resource& resource, Json object) {
  const auto target = path(resource, {parse_meta(object).namespace_name});
  return write({"POST", target, to_text(typed(resource, std::move(object)))},
               selection_for(resource));
}

Json Api::update(const Resource& resource, Json object) {
  const auto target = path(resource, parse_meta(object));
  return write({"PUT", target, to_text(typed(resource, std::move(object)))},
               selection_for(resource));
}

Json Api::patch(const Resource& resource, const ObjectName& name, Json patch, Patch type,
                std::string_view subresource) {
  core::Request request{"PATCH", path(resource, name)};
  if (!subresource.empty()) request.path += fmt::format("/{}", subresource);
  if (type == Patch::strategic) request.content_type = "application/strategic-merge-patch+json";
  if (type == Patch::apply) {
    request.content_type = "application/apply-patch+yaml";
    request.path += "?force=true";
    patch = typed(resource, std::move(patch));
  }
  request.body = to_text(patch);
  return write(std::move(request), selection_for(resource));
}

bool Api::remove(const Resource& resource, const Meta& meta) {
  // Without a name, the path would be that of all objects.
  if (meta.name.empty()) throw Error("cannot delete a {} without a name", resource.kind);
  const Json options{{"preconditions", {{"uid", meta.uid}}}, {"propagationPolicy", "Background"}};
  try {
    write({"DELETE", path(resource, meta), to_text(options)}, {"kind"});
    return true;
  } catch (const ApiError& error) {
    if (error.is_missing_object() || error.status() == 409) return false;
    throw;
  }
}

void Api::post_once(const std::string& path, const Json& body) {
  write({.method = "POST", .path = path, .body = to_text(body), .retried = false}, {"kind"});
}

std::string label_query(std::string_view selector) {
  return "labelSelector=" + core::url_encoded(selector);
}

std::string field_query(std::string_view selector) {
  return "fieldSelector=" + core::url_encoded(selector);
}

}  // namespace polydra::controller
