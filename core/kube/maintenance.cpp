#include "core/kube/maintenance.hpp"

#include <algorithm>
#include <array>

#include "core/base/clock.hpp"
#include "core/base/error.hpp"
#include "core/base/json.hpp"
#include "core/base/names.hpp"

namespace polydra::core {
namespace {

constexpr std::string_view cordon_prefix = "cordon.polydra.dev/";
constexpr std::string_view reset_prefix = "reset.polydra.dev/";
constexpr std::size_t longest_request_id = 40;

// Both are in the order of their enums.
constexpr std::array action_names{"cordon", "uncordon", "reset"};
constexpr std::array outcome_names{"done",         "no-such-device", "in-use",
                                   "cannot-reset", "not-ours",       "failed"};

template <class Enum, std::size_t count>
std::optional<Enum> enum_named(const std::array<const char*, count>& names,
                               const std::string& name) {
  const auto* const found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

MaintenanceRequest parse_maintenance_request(const std::string& text) {
  const auto json = parse_json(text, "its value");
  const auto id = text_of(json, "id");
  if (!is_dns_label(id) || id.size() > longest_request_id)
    throw Error("its id must be a DNS label of at most {} bytes", longest_request_id);
  const auto action = enum_named<MaintenanceAction>(action_names, text_of(json, "action"));
  if (!action) throw Error("its action must be cordon, uncordon or reset");
  const auto time = parse_timestamp(text_of(json, "time"));
  if (!time) throw Error("its time must be in the form of RFC 3339");
  return {id,
          *action,
          printable(text_of(json, "device")),
          printable(text_of(json, "by")),
          printable(text_of(json, "reason")),
          *time,
          bool_of(json, "automatic"),
          bool_of(json, "repeat")};
}

}  // namespace

const char* to_string(MaintenanceAction action) {
  return action_names.at(static_cast<std::size_t>(action));
}

std::string annotation_key(const MaintenanceRequest& request) {
  const auto prefix = request.action == MaintenanceAction::reset ? reset_prefix : cordon_prefix;
  return std::string(prefix) + to_dns_label(request.device);
}

std::string annotation_value(const MaintenanceRequest& request) {
  return to_text({{"id", request.id},
                  {"action", to_string(request.action)},
                  {"device", request.device},
                  {"by", request.by},
                  {"reason", request.reason},
                  {"time", format_timestamp(request.time)},
                  {"automatic", request.automatic},
                  {"repeat", request.is_repeat}});
}

MaintenanceRequests maintenance_requests(const TextMap& node_annotations) {
  MaintenanceRequests found;
  for (const auto& [key, value] : node_annotations) {
    if (!key.starts_with(cordon_prefix) && !key.starts_with(reset_prefix)) continue;
    try {
      found.requests.push_back(parse_maintenance_request(value));
    } catch (const Error& error) {
      found.problems.push_back(fmt::format(
          "the Node's annotation {} is ignored: {}; remove it, and use kubectl polydra instead",
          key, error.what()));
    }
  }
  std::ranges::stable_sort(found.requests, {}, &MaintenanceRequest::time);
  return found;
}

std::string answer_event_name(const std::string& request_id) {
  return "polydra-maintenance." + request_id;
}

std::string annotation_value(const MaintenanceAnswer& answer) {
  return to_text({{"outcome", outcome_names.at(static_cast<std::size_t>(answer.outcome))},
                  {"message", answer.message},
                  {"driver", answer.driver},
                  {"device", answer.device},
                  {"covers", answer.covers},
                  {"pods", answer.pods},
                  {"knowsHolders", answer.knows_holders},
                  {"podUIDs", answer.pod_uids}});
}

MaintenanceAnswer parse_maintenance_answer(const std::string& annotation) {
  const auto json = parse_json(annotation, "the agent's answer");
  return {enum_named<MaintenanceOutcome>(outcome_names, text_of(json, "outcome"))
              .value_or(MaintenanceOutcome::failed),
          printable(text_of(json, "message")),
          text_of(json, "driver"),
          text_of(json, "device"),
          texts_of(json, "covers"),
          texts_of(json, "pods"),
          bool_of(json, "knowsHolders", true),
          texts_of(json, "podUIDs")};
}

}  // namespace polydra::core
