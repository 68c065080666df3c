#include "controller/maintenance/permissions.hpp"

namespace polydra::controller::maintenance {

std::vector<std::string> missing_permissions(Api& api, const std::vector<Permission>& needed,
                                             const std::stop_token& stop) {
  std::vector<std::string> missing;
  for (const auto& [verb, group, resource, object] : needed) {
    const auto parts = core::split(resource, '/');
    const Json attributes{{"verb", verb},
                          {"group", group},
                          {"resource", parts.at(0)},
                          {"subresource", parts.size() > 1 ? parts[1] : ""},
                          {"namespace", object.namespace_name},
                          {"name", object.name}};
    const auto status =
        api.client().review("authorization.k8s.io", "SelfSubjectAccessReview",
                            {{"resourceAttributes", attributes}}, {after(30s), stop});
    if (bool_of(status, "allowed")) continue;
    missing.push_back(fmt::format(
        "{} {}{}", verb, resource,
        object.namespace_name.empty() ? "" : " in the namespace " + object.namespace_name));
  }
  return missing;
}

}  // namespace polydra::controller::maintenance
