#include "controller/objects/allocated_claim.hpp"

namespace polydra::controller {
namespace {

DeviceToleration parse_toleration(const Json& json) {
  const bool any_value = text_of(json, "operator") == "Exists";
  return {text_of(json, "key"), any_value ? std::nullopt : std::optional(text_of(json, "value")),
          text_of(json, "effect"), int_of(json, "tolerationSeconds")};
}

/// Of "request" or "request/subrequest".
const Json::array_t& requested_tolerations(const Json& claim, const std::string& name) {
  static const Json::array_t none;
  for (const auto& request : items_of(member(member(claim, "spec"), "devices"), "requests")) {
    const auto main = text_of(request, "name");
    if (main == name)  // v1beta1 has no "exactly".
      return items_of(request.contains("exactly") ? member(request, "exactly") : request,
                      "tolerations");
    for (const auto& subrequest : items_of(request, "firstAvailable")) {
      if (main + "/" + text_of(subrequest, "name") == name)
        return items_of(subrequest, "tolerations");
    }
  }
  return none;
}

}  // namespace

// The API bounds all of these but the owner's UID. To leave out a toleration would evict a pod.
Watched AllocatedClaim::watched() {
  return {resources::claims.with(
      "metadata{ownerReferences[controller=true]{controller uid}} "
      "spec{devices{requests{name tolerations exactly{tolerations} "
      "firstAvailable{name tolerations}}}} "
      "status{reservedFor allocation{devices{results{request driver pool device tolerations}}}}",
      Resource::no_limit)};
}

std::optional<AllocatedClaim> AllocatedClaim::parse(const Json& object) {
  const auto& status = member(object, "status");
  const auto& results = items_of(member(member(status, "allocation"), "devices"), "results");
  if (results.empty()) return std::nullopt;
  const auto meta = parse_meta(object);
  AllocatedClaim claim{{{meta.namespace_name, meta.name}, meta.uid}};
  for (const auto& result : results) {
    AllocatedDevice device{text_of(result, "request"), text_of(result, "driver"),
                           text_of(result, "pool"), text_of(result, "device")};
    // Early schedulers do not copy them to the result (Kubernetes issue 134434).
    const auto& copied = items_of(result, "tolerations");
    for (const auto& toleration :
         copied.empty() ? requested_tolerations(object, device.request) : copied)
      device.tolerations.push_back(parse_toleration(toleration));
    claim.devices.push_back(std::move(device));
  }
  for (const auto& consumer : items_of(status, "reservedFor")) {
    if (text_of(consumer, "apiGroup").empty() && text_of(consumer, "resource") == "pods")
      claim.pods[text_of(consumer, "uid")] = text_of(consumer, "name");
    else
      claim.reserved_for_group = true;
  }
  if (const auto* owner = meta.controller(); owner != nullptr && claim.pods.contains(owner->uid))
    claim.controlling_pod = owner->uid;
  return claim;
}

}  // namespace polydra::controller
