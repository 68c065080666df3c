#include "core/kube/pod_devices.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/quantity.hpp"

namespace polydra::core {
namespace {

ContainerDevices read_container_devices(const Json& json, bool is_main, std::string path) {
  using Role = ContainerDevices::Role;
  const auto init_role = text_of(json, "restartPolicy") == "Always" ? Role::sidecar : Role::init;
  ContainerDevices container{text_of(json, "name"), is_main ? Role::main : init_role,
                             std::move(path)};
  const auto& resources = member(json, "resources");
  for (const auto* field : {"requests", "limits"}) {
    for (const auto& [name, value] : members_of(resources, field))
      container.amounts[name] =
          parse_quantity(value.is_string() ? value.get<std::string>() : to_text(value));
  }
  for (const auto& use : items_of(resources, "claims"))
    container.claims.push_back({text_of(use, "name"), text_of(use, "request")});
  return container;
}

}  // namespace

std::int64_t ContainerDevices::amount_of(const std::string& resource) const {
  const auto found = amounts.find(resource);
  return found == amounts.end() ? 0 : found->second.value_or(0);
}

const PodClaim* PodDevices::find_claim(const std::string& name) const {
  const auto found = std::ranges::find(claims, name, &PodClaim::name);
  return found == claims.end() ? nullptr : &*found;
}

std::map<std::string, PodDevices::Requests> PodDevices::requests_by_claim() const {
  std::map<std::string, Requests> requests;
  if (!extended_requests.empty()) requests[extended_claim] = extended_requests;
  for (const auto& container : containers) {
    for (const auto& use : container.claims) {
      if (const auto* claim = find_claim(use.name))
        requests[claim->claim_name][container.name].insert(use.request);
    }
  }
  for (auto& claim : requests)
    std::erase_if(claim.second, [](const auto& named) { return named.second.contains(""); });
  return requests;
}

PodDevices read_pod_devices(const Json& pod) {
  const auto& spec = member(pod, "spec");
  const auto& status = member(pod, "status");
  PodDevices devices;
  for (const std::string_view list : {"containers", "initContainers"}) {
    std::size_t index = 0;
    for (const auto& json : items_of(spec, list))
      devices.containers.push_back(read_container_devices(
          json, list == "containers", fmt::format("/spec/{}/{}", list, index++)));
  }
  // A claim that was made from a template has its name in the status.
  std::map<std::string, std::string> generated;
  for (const auto& entry : items_of(status, "resourceClaimStatuses"))
    generated[text_of(entry, "name")] = text_of(entry, "resourceClaimName");
  for (const auto& entry : items_of(spec, "resourceClaims")) {
    const auto name = text_of(entry, "name");
    const auto given = text_of(entry, "resourceClaimName");
    devices.claims.push_back({name, given.empty() ? generated[name] : given,
                              text_of(entry, "resourceClaimTemplateName")});
  }
  const auto& extended = member(status, "extendedResourceClaimStatus");
  devices.extended_claim = text_of(extended, "resourceClaimName");
  for (const auto& mapping : items_of(extended, "requestMappings"))
    devices.extended_requests[text_of(mapping, "containerName")].insert(
        text_of(mapping, "requestName"));
  return devices;
}

}  // namespace polydra::core
