#include "controller/objects/allocated_claim.hpp"

namespace polydra::controller {
namespace {

DeviceToleration parse_toleration(const Json& json) {
  const bool any_value = text_of(json, "operator") == "Exists";
  return {text_of(json, "key"), any_value ? std::nullopt : std::optional(text_of(json, "value")),
          text_of(json, "effect"), int_of(json, "tolerationSeconds")};
}

}  // namespace

std::optional<AllocatedClaim> AllocatedClaim::parse(const Json& object) {
  const auto& status = member(object, "status");
  const auto& results = items_of(member(member(status, "allocation"), "devices"), "results");
  if (results.empty()) return std::nullopt;
  AllocatedClaim claim{parse_meta(object)};
  for (const auto& result : results) {
    AllocatedDevice device{text_of(result, "request"), text_of(result, "driver"),
                           text_of(result, "pool"), text_of(result, "device")};
    for (const auto& toleration : items_of(result, "tolerations"))
      device.tolerations.push_back(parse_toleration(toleration));
    claim.devices.push_back(std::move(device));
  }
  for (const auto& consumer : items_of(status, "reservedFor")) {
    if (text_of(consumer, "apiGroup").empty() && text_of(consumer, "resource") == "pods")
      claim.pods[text_of(consumer, "uid")] = text_of(consumer, "name");
  }
  return claim;
}

}  // namespace polydra::controller
