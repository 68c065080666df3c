#pragma once

#include "controller/objects/meta.hpp"
#include "controller/objects/resources.hpp"
#include "core/kube/discovery.hpp"

namespace polydra::controller {

using core::ApiError;
using core::omitted_field;

/// The name under which the API server records the controller's writes.
inline constexpr const char* field_manager = "polydra-controller";

enum class Patch {
  merge,
  /// Merges lists by their keys. Only for Kubernetes' own kinds.
  strategic,
  /// Server-side apply of a whole object, which creates it if need be and wins every conflict.
  apply,
};

/// The resource's fields, and those that identify an object.
core::Selection selection_for(const Resource& resource);

/// The API server in terms of kinds and objects. For any thread. Every refusal is an ApiError.
/// Each object that it returns has only the fields that its Resource names.
class Api {
 public:
  /// `before_write` may throw, to keep a replica whose leader lease has run out from writing.
  Api(
      core::ApiClient& client, std::stop_token stop, std::function<void()> before_write = [] {},
      Duration timeout = 30s);

  [[nodiscard]] core::ApiClient& client() const { return client_; }

  /// Throws unless this replica is the leader. For writes that do not go to the API server.
  void require_leadership() const { before_write_(); }

  /// Such as "apps/v1". Nothing if the cluster does not serve the resource; that is not remembered.
  std::optional<std::string> api_version(const Resource& resource);
  /// For when a request has shown that the remembered version may be gone.
  void forget_version(const Resource& resource) { discovery_.forget(resource.plural); }

  /// The object's path, or the collection's if the name is empty. Throws if it is not served.
  std::string path(const Resource& resource, const ObjectName& name = {});

  /// Reads from the server. Returns nothing only if the server says that the object does not exist.
  std::optional<Json> find(const Resource& resource, const ObjectName& name);
  /// Reads from the server, in all namespaces if none is named.
  std::vector<Json> list(const Resource& resource, const std::string& namespace_name = "",
                         const std::string& query = "");
  /// Lists too, but holds one object at a time. `parse` returns an optional, and makes no request.
  template <class Parse>
  auto list(const Resource& resource, const std::string& namespace_name, const std::string& query,
            const Parse& parse) {
    std::vector<typename std::invoke_result_t<Parse, const Json&>::value_type> results;
    const auto add = [&](const Json& object) {
      if (auto result = parse(object)) results.push_back(std::move(*result));
    };
    client_.list(path(resource, {namespace_name}) + (query.empty() ? "" : "?" + query), call(),
                 {selection_for(resource), [&] { results.clear(); }, add});
    return results;
  }

  // These fill in apiVersion and kind, and return what the server has stored.
  Json create(const Resource& resource, Json object);
  Json update(const Resource& resource, Json object);
  /// A metadata.uid or metadata.resourceVersion in the patch is a precondition.
  Json patch(const Resource& resource, const ObjectName& name, Json patch,
             Patch type = Patch::merge, std::string_view subresource = "");

  /// Deletes only the object with that UID, and then its dependents. False if it was gone already.
  bool remove(const Resource& resource, const Meta& meta);

  /// Any other request that changes something. It is not repeated when the server answers 429.
  void post_once(const std::string& path, const Json& body);

 private:
  [[nodiscard]] core::CallContext call() const;
  Json typed(const Resource& resource, Json object);
  Json write(core::Request request, const core::Selection& selection);

  core::ApiClient& client_;
  const std::stop_token stop_;
  const std::function<void()> before_write_;
  const Duration timeout_;
  core::Discovery discovery_{client_};
};

/// "labelSelector=...", encoded.
std::string label_query(std::string_view selector);
std::string field_query(std::string_view selector);

}  // namespace polydra::controller
