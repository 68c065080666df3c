#include "core/devices/cluster/claim_status.hpp"

#include "claim_update.pb.h"
#include "core/kube/events.hpp"

namespace polydra::core {
namespace {

Json conditions(const HealthReport& report, const Json& earlier_entry, std::time_t now) {
  constexpr std::array statuses{"True", "False", "Unknown", "False"};
  constexpr std::array reasons{"Healthy", "Degraded", "Unknown", "Unhealthy"};
  const auto index = static_cast<std::size_t>(report.health);
  return Json::array(
      {dated_condition(
           {{"type", "Ready"}, {"status", "True"}, {"reason", "Prepared"}, {"message", ""}},
           earlier_entry, now),
       dated_condition({{"type", "Healthy"},
                        {"status", statuses.at(index)},
                        {"reason", reasons.at(index)},
                        {"message", printable(report.reason)}},
                       earlier_entry, now)});
}

Json key_of(const Json& entry) {
  Json key = Json::object();
  for (const char* name : {"driver", "pool", "device", "shareID"}) {
    if (!member(entry, name).is_null()) key[name] = member(entry, name);
  }
  return key;
}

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

std::optional<std::string> claim_status_patch(const Json& claim, const std::string& driver,
                                              const std::string& pool,
                                              const std::vector<DeviceStatus>& statuses,
                                              std::time_t now) {
  const auto& status = member(claim, "status");
  auto entries = items_of(status, "devices");
  for (const auto& result : items_of(member(member(status, "allocation"), "devices"), "results")) {
    const auto wanted = std::ranges::find_if(
        statuses, [&](const auto& one) { return one.name == text_of(result, "device"); });
    if (wanted == statuses.end() || text_of(result, "driver") != driver ||
        text_of(result, "pool") != pool)
      continue;
    auto entry = std::ranges::find_if(
        entries, [&](const Json& one) { return key_of(one) == key_of(result); });
    if (entry == entries.end()) entry = entries.insert(entry, key_of(result));
    (*entry)["conditions"] = conditions(wanted->health, *entry, now);
    (*entry)["data"] = wanted->facts;
  }
  if (entries == items_of(status, "devices")) return std::nullopt;
  Json patch;
  patch["metadata"]["resourceVersion"] = text_of(member(claim, "metadata"), "resourceVersion");
  patch["status"]["devices"] = std::move(entries);
  return to_text(patch);
}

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
