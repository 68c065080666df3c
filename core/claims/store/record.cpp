#include "core/claims/store/record.hpp"

#include "core/base/error.hpp"
#include "core/base/json.hpp"
#include "core/base/names.hpp"
#include "core/model/json.hpp"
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
  return record;
}

void apply_phase(const Json& json, Record& record) {
  if (!json.contains("phase")) return;
  record.phase = json["phase"].get<Phase>();
  record.boot_id = text_of(json, "boot_id");
}

}  // namespace

std::string record_line(const Record& record) {
  return add_checksum(to_text({{"format", state_format},
                               {"uid", record.claim.uid},
                               {"namespace", record.claim.namespace_name},
                               {"name", record.claim.name},
                               {"pods", record.pods},
                               {"origin", record.origin},
                               {"devices", record.devices},
                               {"phase", record.phase},
                               {"boot_id", record.boot_id}}));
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
