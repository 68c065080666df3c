#include "core/devices/cluster/claim_status.hpp"

#include "core/base/json.hpp"
#include "core/base/text.hpp"
#include "core/base/timestamps.hpp"

namespace polydra::core {
namespace {

/// Keeps the time of the earlier condition of its type, if the status is the same.
Json condition(Json wanted, const Json& earlier_entry, std::time_t now) {
  wanted["lastTransitionTime"] = format_timestamp(now);
  for (const auto& earlier : items_of(earlier_entry, "conditions")) {
    if (member(earlier, "type") == wanted["type"] &&
        member(earlier, "status") == wanted["status"]) {
      wanted["lastTransitionTime"] = member(earlier, "lastTransitionTime");
    }
  }
  return wanted;
}

Json conditions(const HealthReport& report, const Json& earlier_entry, std::time_t now) {
  constexpr std::array statuses{"True", "False", "Unknown", "False"};
  constexpr std::array reasons{"Healthy", "Degraded", "Unknown", "Unhealthy"};
  const auto index = static_cast<std::size_t>(report.health);
  return Json::array(
      {condition({{"type", "Ready"}, {"status", "True"}, {"reason", "Prepared"}, {"message", ""}},
                 earlier_entry, now),
       condition({{"type", "Healthy"},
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

}  // namespace

std::optional<std::string> claim_status_patch(const Json& claim, const std::string& driver,
                                              const std::string& pool,
                                              const std::vector<DeviceStatus>& statuses,
                                              std::time_t now) {
  const auto& status = member(claim, "status");
  auto entries = items_of(status, "devices");
  for (const auto& result : items_of(member(member(status, "allocation"), "devices"), "results")) {
    const auto wanted = std::find_if(statuses.begin(), statuses.end(), [&](const auto& one) {
      return one.name == text_of(result, "device");
    });
    if (wanted == statuses.end() || text_of(result, "driver") != driver ||
        text_of(result, "pool") != pool)
      continue;
    auto entry = std::find_if(entries.begin(), entries.end(),
                              [&](const Json& one) { return key_of(one) == key_of(result); });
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

}  // namespace polydra::core
