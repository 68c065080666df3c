#include "core/claims/store/record.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/json.hpp"
#include "core/base/names.hpp"
#include "core/model/json.hpp"
#include "core/model/replicas.hpp"
#include "core/model/state/checksums.hpp"

namespace polydra::core {

// The first of each is also what a newer release's unknown value reads as.
NLOHMANN_JSON_SERIALIZE_ENUM(Phase, {{Phase::prepared, "prepared"},
                                     {Phase::reserved, "reserved"},
                                     {Phase::released, "released"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Origin, {{Origin::claim, "claim"},
                                      {Origin::recovered, "recovered"},
                                      {Origin::adopted, "adopted"}})

namespace {

Record parse_intent(const Json& json) {
  Record record{{text_of(json, "uid"), text_of(json, "namespace"), text_of(json, "name")},
                json.at("devices").get<std::vector<HeldDevice>>(),
                texts_of(json, "pods"),
                member(json, "origin").get<Origin>()};
  if (!is_holder_id(record.claim.uid)) throw Error("it names no claim");
  record.has_metadata = bool_of(json, "has_metadata");
  record.pod_claim_name = text_of(json, "pod_claim_name");
  return record;
}

void apply_phase(const Json& json, Record& record) {
  if (!json.contains("phase")) return;
  record.phase = json["phase"].get<Phase>();
  record.boot_id = text_of(json, "boot_id");
}

}  // namespace

std::string own_holder_id(Mode mode, const std::string& driver, std::vector<std::string> devices) {
  std::ranges::sort(devices, is_before_by_number);
  return fmt::format("{}{:016x}",
                     mode == Mode::standalone ? standalone_prefix : device_plugin_prefix,
                     stable_hash(driver + "/" + join(devices, ",")));
}

bool holds_any(const Record& record, const std::set<std::string>& allocated_names) {
  const auto is_given = [&](const std::string& name) { return allocated_names.contains(name); };
  return std::ranges::any_of(record.devices, [&](const HeldDevice& device) {
    return device.share_id.empty() ? is_given(device.name)
                                   : std::ranges::any_of(device.replicas, is_given);
  });
}

std::int64_t shares_taken(const HeldDevice& device) {
  constexpr std::int64_t beyond_any_setting = 1'000'000;
  const auto given = parse_int(value_of(device.share, shares_capacity)).value_or(1);
  return std::clamp<std::int64_t>(given, 1, beyond_any_setting);
}

std::string record_line(const Record& record) {
  return add_checksum(to_text({{"format", state_format},
                               {"uid", record.claim.uid},
                               {"namespace", record.claim.namespace_name},
                               {"name", record.claim.name},
                               {"pods", record.pods},
                               {"origin", record.origin},
                               {"devices", record.devices},
                               {"phase", record.phase},
                               {"boot_id", record.boot_id},
                               {"has_metadata", record.has_metadata},
                               {"pod_claim_name", record.pod_claim_name}}));
}

std::string phase_line(Phase phase, const std::string& boot_id) {
  return add_checksum(to_text({{"phase", phase}, {"boot_id", boot_id}}));
}

ParsedRecord parse_record(std::string_view content, const std::string& this_boot) {
  ParsedRecord parsed;
  for (auto end = content.find('\n'); end != std::string_view::npos;
       end = content.find('\n', parsed.length)) {
    const auto line = content.substr(parsed.length, end - parsed.length);
    parsed.length = end + 1;
    try {
      const auto json = verify_checksum(line);
      if (!parsed.record) parsed.record = parse_intent(json);
      apply_phase(json, *parsed.record);
    } catch (const std::exception& error) {
      parsed.damage = error.what();
      if (!parsed.record) return parsed;
      parsed.record->phase = Phase::prepared;
      parsed.record->boot_id = this_boot;
    }
  }
  if (!parsed.record) parsed.damage = "it is empty, cut short or unreadable";
  return parsed;
}

}  // namespace polydra::core
