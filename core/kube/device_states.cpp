#include "core/kube/device_states.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/base/clock.hpp"
#include "core/base/json.hpp"

namespace polydra::core {
namespace {

// In the order of the enum.
constexpr std::array withheld_names{"", "excluded", "no-taints", "no-counters", "in-use"};

std::time_t timestamp_in(const Json& object, std::string_view key) {
  const auto text = text_of(object, key);
  return text.empty() ? 0 : parse_timestamp(text).value_or(0);
}

// Every reader of slices is sent this, the scheduler too, so defaults are left out.
Json state_json(const DeviceState& state) {
  Json json{{"name", state.name}};
  if (!state.model.empty()) json["model"] = state.model;
  if (state.health != "healthy") json["health"] = state.health;
  if (!state.reason.empty()) json["reason"] = state.reason;
  if (state.since != 0) json["since"] = format_timestamp(state.since);
  if (state.secondary) json["chips"] = state.chips;
  if (state.excluded) json["excluded"] = true;
  if (const auto& cordon = state.cordon) {
    json["cordon"] = {{"device", cordon->device},
                      {"by", cordon->by},
                      {"reason", cordon->reason},
                      {"time", format_timestamp(cordon->time)},
                      {"automatic", cordon->automatic}};
  }
  if (state.withheld != Withheld::no)
    json["withheld"] = withheld_names.at(static_cast<std::size_t>(state.withheld));
  if (!state.unlisted.empty()) json["unlisted"] = parse_json(state.unlisted, "a device");
  return json;
}

DeviceState to_state(const Json& json) {
  const auto text = [](const Json& object, std::string_view key) {
    return printable(text_of(object, key));
  };
  DeviceState state{.name = text(json, "name"),
                    .model = text(json, "model"),
                    .reason = text(json, "reason"),
                    .since = timestamp_in(json, "since"),
                    .secondary = member(json, "chips").is_array(),
                    .chips = texts_of(json, "chips"),
                    .excluded = bool_of(json, "excluded")};
  if (const auto& unlisted = member(json, "unlisted"); unlisted.is_object())
    state.unlisted = to_text(unlisted);
  if (auto health = text(json, "health"); !health.empty()) state.health = std::move(health);
  if (const auto& cordon = member(json, "cordon"); cordon.is_object()) {
    state.cordon = Cordon{text(cordon, "device"), text(cordon, "by"), text(cordon, "reason"),
                          timestamp_in(cordon, "time"), bool_of(cordon, "automatic")};
  }
  const auto* const withheld =
      std::find(withheld_names.begin(), withheld_names.end(), text_of(json, "withheld"));
  if (withheld != withheld_names.end())
    state.withheld = static_cast<Withheld>(withheld - withheld_names.begin());
  return state;
}

}  // namespace

std::string cordon_text(const std::string& device, const Cordon& cordon) {
  return fmt::format(
      "cordoned{} by {} at {}{}{}", cordon.device == device ? "" : " with " + cordon.device,
      cordon.by.empty() ? "an unknown user" : cordon.by, format_timestamp(cordon.time),
      cordon.reason.empty() ? "" : ": ", cordon.reason);
}

std::string annotation_value(const std::vector<DeviceState>& states) {
  auto list = Json::array();
  for (const auto& state : states) list.push_back(state_json(state));
  return to_text(list);
}

std::vector<DeviceState> parse_device_states(const std::string& annotation) {
  const auto list =
      parse_json(annotation, std::string("the annotation ") + device_states_annotation);
  std::vector<DeviceState> states;
  if (!list.is_array()) return states;
  for (const auto& item : list) states.push_back(to_state(item));
  return states;
}

}  // namespace polydra::core
