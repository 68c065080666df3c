#include "controller/maintenance/repair_record.hpp"

#include <array>

#include "controller/rollouts/progress.hpp"
#include "core/base/names.hpp"

namespace polydra::controller::maintenance {
namespace {

constexpr std::string_view record_prefix = "repair.polydra.dev/";

// In the order of the enum.
constexpr std::array phase_names{"",          "cordoning", "draining",     "resetting", "checking",
                                 "returning", "returned",  "needs-person", "overruled"};

std::string record_key(const Repair& repair) {
  return std::string(record_prefix) + core::to_dns_label(repair.driver + "/" + repair.device);
}

// A person's request has another key, so that the controller never replaces one that is waiting.
std::string request_key(const Repair& repair, MaintenanceAction action) {
  return core::annotation_key(
      {.id = "", .action = action, .device = "repair/" + repair.driver + "/" + repair.device});
}

std::string record_text(const Repair& repair) {
  Json json{{"driver", repair.driver},
            {"device", repair.device},
            {"phase", to_string(repair.phase)},
            {"covers", repair.covers}};
  for (const auto& [key, time] : {std::pair("started", repair.started),
                                  {"since", repair.since},
                                  {"retryAt", repair.retry_at},
                                  {"healthySince", repair.healthy_since}}) {
    if (time != 0) json[key] = core::format_timestamp(time);
  }
  if (!repair.request.empty()) json["request"] = repair.request;
  if (repair.cordon_seen) json["cordonSeen"] = true;
  if (!repair.to_reset.empty()) json["toReset"] = repair.to_reset;
  if (!repair.reason.empty()) json["reason"] = repair.reason;
  return to_text(json);
}

// A record that cannot be read counts as none. Its cordon, if it has one, then goes to a person.
std::optional<Repair> parse_record(const std::string& key, const std::string& text) {
  const auto objects = core::parse_json_objects(text);
  if (!objects || objects->size() != 1) return std::nullopt;
  const auto& json = objects->front();
  const auto* const phase =
      std::find(phase_names.begin() + 1, phase_names.end(), text_of(json, "phase"));
  if (phase == phase_names.end()) return std::nullopt;
  const auto time = [&](std::string_view name) { return time_of(json, name).value_or(0); };
  const Repair repair{.driver = text_of(json, "driver"),
                      .device = text_of(json, "device"),
                      .phase = static_cast<RepairPhase>(phase - phase_names.begin()),
                      .started = time("started"),
                      .since = time("since"),
                      .covers = texts_of(json, "covers"),
                      .request = text_of(json, "request"),
                      .cordon_seen = bool_of(json, "cordonSeen"),
                      .to_reset = texts_of(json, "toReset"),
                      .retry_at = time("retryAt"),
                      .healthy_since = time("healthySince"),
                      .reason = text_of(json, "reason")};
  return record_key(repair) == key ? std::optional(repair) : std::nullopt;
}

}  // namespace

const char* to_string(RepairPhase phase) { return phase_names.at(static_cast<std::size_t>(phase)); }

RepairedNode RepairedNode::from(const Json& object) {
  const auto meta = parse_meta(object);
  RepairedNode node{{{"", meta.name}, meta.uid, meta.version}};
  for (const auto& [key, value] : meta.annotations) {
    if (!key.starts_with(record_prefix)) continue;
    if (auto repair = parse_record(key, value)) node.repairs.push_back(std::move(*repair));
  }
  node.requests_of_people = core::maintenance_requests(meta.annotations).requests;
  std::erase_if(node.requests_of_people, [](const auto& request) { return request.automatic; });
  node.in_rollout = meta.labels.contains(progress_key);
  return node;
}

std::optional<RepairedNode> RepairedNode::parse(const Json& object) {
  auto node = from(object);
  return node.repairs.empty() && !node.in_rollout ? std::nullopt : std::optional(std::move(node));
}

Repair RepairedNode::repair_of(const std::string& driver, const std::string& device) const {
  const auto found = std::ranges::find_if(repairs, [&](const Repair& repair) {
    return repair.driver == driver && repair.device == device;
  });
  return found == repairs.end() ? Repair{driver, device} : *found;
}

const Repair* RepairedNode::slot_holder() const {
  const auto found = std::ranges::find_if(repairs, takes_slot, &Repair::phase);
  return found == repairs.end() ? nullptr : &*found;
}

bool RepairedNode::has_request_against(const Repair& repair) const {
  return std::ranges::any_of(requests_of_people, [&](const MaintenanceRequest& request) {
    return request.action != MaintenanceAction::reset && request.time >= repair.started &&
           (request.device == repair.device ||
            request.device == repair.driver + "/" + repair.device);
  });
}

Json repair_patch(const RepairedNode& node, const Repair& repair,
                  const std::optional<MaintenanceRequest>& request) {
  const auto before = node.repair_of(repair.driver, repair.device);
  Json metadata{{"resourceVersion", node.meta.version.text}};
  auto& annotations = metadata["annotations"];
  annotations[record_key(repair)] =
      repair.phase == RepairPhase::none ? Json() : Json(record_text(repair));
  if (repair.request != before.request) {
    for (const auto action : {MaintenanceAction::cordon, MaintenanceAction::reset})
      annotations[request_key(repair, action)] = nullptr;
  }
  if (request) annotations[request_key(repair, request->action)] = core::annotation_value(*request);
  if (takes_slot(repair.phase)) {
    metadata["labels"][repair_label] = to_string(repair.phase);
  } else if (takes_slot(before.phase) || node.slot_holder() == nullptr) {
    metadata["labels"][repair_label] = nullptr;
  }
  return {{"metadata", metadata}};
}

}  // namespace polydra::controller::maintenance
