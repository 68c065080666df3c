#include "controller/eviction/extended_pod.hpp"

#include "controller/runtime/api.hpp"
#include "core/base/clock.hpp"

namespace polydra::controller::eviction {
namespace {

constexpr const char* disruption_target = "DisruptionTarget";
/// The reason is Kubernetes' own, for tools that look for it, so the message says whose mark it is.
constexpr std::string_view signature = "polydra-controller: ";

Json condition_patch(const ExtendedPod& pod, const char* status, const char* reason,
                     const std::string& message) {
  const Json condition{{"type", disruption_target},
                       {"status", status},
                       {"reason", reason},
                       {"message", std::string(signature) + core::printable(message)},
                       {"lastTransitionTime", core::format_timestamp(wall_time())}};
  return {{"metadata", {{"uid", pod.meta.uid}, {"resourceVersion", pod.meta.version.text}}},
          {"status", {{"conditions", Json::array({condition})}}}};
}

}  // namespace

Watched ExtendedPod::watched() {
  return {resources::pods.with("metadata{deletionTimestamp} spec{nodeName} "
                               "status{phase extendedResourceClaimStatus{resourceClaimName} "
                               "conditions[type=DisruptionTarget]{type status message}}"),
          field_query("spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed")};
}

std::optional<ExtendedPod> ExtendedPod::parse(const Json& object) {
  const auto& status = member(object, "status");
  auto claim = text_of(member(status, "extendedResourceClaimStatus"), "resourceClaimName");
  if (claim.empty()) return std::nullopt;
  const auto meta = parse_meta(object);
  const auto phase = text_of(status, "phase");
  if (meta.deleting || phase == "Succeeded" || phase == "Failed" ||
      text_of(member(object, "spec"), "nodeName").empty())
    return std::nullopt;
  ExtendedPod pod{{{meta.namespace_name, meta.name}, meta.uid, meta.version}, std::move(claim)};
  if (is_condition_true(object, disruption_target)) {
    const auto message = text_of(condition_of(object, disruption_target), "message");
    pod.mark = message.starts_with(signature) ? Mark::ours : Mark::foreign;
  }
  return pod;
}

Json marking_patch(const ExtendedPod& pod, const std::string& cause) {
  return condition_patch(pod, "True", "DeletionByDeviceTaintManager", cause);
}

Json unmarking_patch(const ExtendedPod& pod) {
  return condition_patch(pod, "False", "EvictionCancelled", "no device taint evicts the pod now");
}

}  // namespace polydra::controller::eviction
