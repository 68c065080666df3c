#include "core/kube/resource_protobuf.hpp"

#include "api.pb.h"
#include "core/kube/resource_json.hpp"
#include "core/util/error.hpp"
#include "core/util/json.hpp"

namespace polydra::core {
namespace {

constexpr std::string_view magic("k8s\0", 4);

template <class Object>
bool unwrap(std::string_view body, std::string_view kind, Object& object) {
  if (!is_protobuf(body)) return false;
  body.remove_prefix(magic.size());
  api::Envelope envelope;
  return envelope.ParseFromArray(body.data(), static_cast<int>(body.size())) &&
         envelope.type().kind() == kind && object.ParseFromString(envelope.object());
}

AllocatedDevice allocated_in(const api::Result& result) {
  AllocatedDevice device{result.request(), result.driver(),       result.pool(),
                         result.device(),  result.admin_access(), result.share_id()};
  for (const auto& consumed : result.consumed_capacity()) {
    device.share[consumed.first] = share_amount(consumed.second.text());
  }
  return device;
}

OpaqueConfig config_in(const api::Config& config) {
  const auto& opaque = config.content().opaque();
  const auto& parameters = opaque.parameters().text();
  return {config.source() == "FromClass",
          {config.requests().begin(), config.requests().end()},
          opaque.driver(),
          parameters_from_json(parameters.empty() ? Json()
                                                  : parse_json(parameters, "the claim's config"))};
}

}  // namespace

bool is_protobuf(std::string_view body) { return body.starts_with(magic); }

Claim claim_from_protobuf(std::string_view body) {
  api::ResourceClaim object;
  if (!unwrap(body, "ResourceClaim", object)) {
    throw Error("the API server's answer is not a ResourceClaim");
  }
  const auto& metadata = object.metadata();
  const auto& status = object.status();
  const auto& devices = status.allocation().devices();
  Claim claim{{metadata.uid(), metadata.namespace_name(), metadata.name()},
              status.has_allocation()};
  claim.devices.reserve(devices.results().size());
  for (const auto& result : devices.results()) claim.devices.push_back(allocated_in(result));
  for (const auto& config : devices.config()) claim.configs.push_back(config_in(config));
  for (const auto& consumer : status.reserved_for()) {
    if (consumer.resource() == "pods") claim.pods.push_back(consumer.name());
  }
  return claim;
}

Refusal refusal_from_protobuf(std::string_view body) {
  api::Status status;
  if (!unwrap(body, "Status", status)) return {};
  return {status.message(), status.details().name()};
}

}  // namespace polydra::core
