#include "core/devices/cluster/claim_update.hpp"

#include "claim_update.pb.h"
#include "core/base/json.hpp"
#include "core/base/timestamps.hpp"

namespace polydra::core {
namespace {

void encode_entry(const Json& entry, claim_update::Device& device) {
  device.set_driver(text_of(entry, "driver"));
  device.set_pool(text_of(entry, "pool"));
  device.set_device(text_of(entry, "device"));
  if (entry.contains("shareID")) device.set_share_id(text_of(entry, "shareID"));
  if (entry.contains("data")) device.mutable_data()->set_raw(to_text(member(entry, "data")));
  for (const auto& given : items_of(entry, "conditions")) {
    auto& encoded = *device.add_conditions();
    encoded.set_type(text_of(given, "type"));
    encoded.set_status(text_of(given, "status"));
    encoded.set_reason(text_of(given, "reason"));
    encoded.set_message(text_of(given, "message"));
    encoded.mutable_last_transition_time()->set_seconds(
        parse_timestamp(text_of(given, "lastTransitionTime")).value_or(0));
  }
}

}  // namespace

std::optional<std::string> claim_status_update(std::string_view claim, std::string_view patch,
                                               const std::string& driver, const std::string& pool) {
  const std::string prefix("k8s\0", 4);
  claim_update::Envelope envelope;
  if (!claim.starts_with(prefix) ||
      !envelope.ParseFromString(std::string(claim.substr(prefix.size())))) {
    return std::nullopt;
  }
  const auto wanted = parse_pruned_json(patch, "the claim's status");
  auto& object = *envelope.mutable_claim();
  object.mutable_metadata()->set_resource_version(
      text_of(member(wanted, "metadata"), "resourceVersion"));
  auto& devices = *object.mutable_status()->mutable_devices();
  for (auto device = devices.begin(); device != devices.end();) {
    const bool ours = device->driver() == driver && device->pool() == pool;
    device = ours ? devices.erase(device) : device + 1;
  }
  for (const auto& entry : items_of(member(wanted, "status"), "devices")) {
    if (text_of(entry, "driver") == driver && text_of(entry, "pool") == pool)
      encode_entry(entry, *devices.Add());
  }
  return prefix + envelope.SerializeAsString();
}

}  // namespace polydra::core
