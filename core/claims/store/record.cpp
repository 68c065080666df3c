#include "core/claims/store/record.hpp"

#include "core/base/error.hpp"
#include "core/base/json.hpp"
#include "core/base/json_writer.hpp"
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

void write_texts(JsonWriter& out, std::string_view name, const TextMap& texts) {
  out.object(name, texts, [&](const auto& entry) { out.key(entry.first).text(entry.second); });
}

// Members at their defaults are left out. The binding stops compiling when one is added.
void write_device(JsonWriter& out, const HeldDevice& device) {
  const auto& [name, hardware_id, request, admin, share_id, parameters, share, consumes,
               adopted_ids] = device;
  out.open('{').key("name").text(name);
  out.key("hardware_id").text(hardware_id).key("request").text(request);
  if (admin) out.key("admin").truth(true);
  if (!share_id.empty()) out.key("share_id").text(share_id);
  write_texts(out, "parameters", parameters);
  write_texts(out, "share", share);
  out.object("consumes", consumes, [&](const auto& use) { out.key(use.first).number(use.second); });
  out.array("adopted_ids", adopted_ids, [&](const AdoptedId& id) {
    out.open('{').key("id").text(id.id).key("file_name").text(id.file_name);
    out.key("shared").truth(id.shared).close();
  });
  out.close();
}

std::string sealed_with_phase(JsonWriter& out, Phase phase, const std::string& boot_id) {
  out.key("phase").text(Json(phase).get<std::string>()).key("boot_id").text(boot_id);
  return add_checksum(out.close().take());
}

}  // namespace

std::string record_line(const Record& record) {
  JsonWriter out(JsonWriter::Layout::one_line);
  out.open('{').key("format").number(state_format).key("uid").text(record.claim.uid);
  out.key("namespace").text(record.claim.namespace_name).key("name").text(record.claim.name);
  out.array("pods", record.pods, [&](const std::string& pod) { out.text(pod); });
  out.key("origin").text(Json(record.origin).get<std::string>()).key("devices").open('[');
  for (const auto& device : record.devices) write_device(out, device);
  return sealed_with_phase(out.close(), record.phase, record.boot_id);
}

std::string phase_line(Phase phase, const std::string& boot_id) {
  JsonWriter out(JsonWriter::Layout::one_line);
  return sealed_with_phase(out.open('{'), phase, boot_id);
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
