#include "controller/node_pools/lifecycle/occupants.hpp"

#include "controller/node_pools/design/keys.hpp"
#include "controller/node_pools/design/workload.hpp"

namespace polydra::controller::pools {

std::optional<ObjectName> find_occupant(Api& api, const std::string& pool,
                                        const std::string& extended_resource,
                                        const std::string& own_job_uid) {
  const auto if_occupant = [&](const Json& object) -> std::optional<ObjectName> {
    const auto pod = WaitingPod::read(object);
    const auto* owner = pod.meta.controller();
    if (pod.meta.deleting ||
        (owner != nullptr && (owner->kind == "DaemonSet" || owner->uid == own_job_uid)))
      return std::nullopt;
    // A pod that is too large to tell may well be using the chips.
    if (pod.resources.contains(extended_resource) || !pod.claims.empty() ||
        member(object, "status").contains("extendedResourceClaimStatus") ||
        !omitted_field(object).empty())
      return pod.meta;
    return std::nullopt;
  };
  const auto of_the_pool = label_query(fmt::format("{}={}", keys::node_pool, pool));
  for (const auto& node : api.list(resources::nodes, "", of_the_pool)) {
    const auto unfinished = field_query(
        "status.phase!=Succeeded,status.phase!=Failed,spec.nodeName=" + parse_meta(node).name);
    const auto occupants = api.list(WaitingPod::watched().resource, "", unfinished, if_occupant);
    if (!occupants.empty()) return occupants.front();
  }
  return std::nullopt;
}

}  // namespace polydra::controller::pools
