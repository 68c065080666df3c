#include "tpu/rules/persisted_state.hpp"

#include <limits>
#include <set>
#include <stdexcept>

#include "tpu/rules/json.hpp"

namespace polydra::tpu {
namespace {

using nlohmann::json;

/// Names each member once, for both directions.
template <class Record, class Visit>
void record_members(Record& record, const Visit& visit) {
  visit("id", record.id);
  visit("has_address", record.has_address);
  visit("first_number", record.first_number);
  visit("numa_node", record.numa_node);
  visit("last_node", record.last_node);
  visit("functions", record.functions);
  visit("was_on_bus", record.was_on_bus);
  visit("was_bound", record.was_bound);
  visit("fatal_errors", record.fatal_errors);
  visit("last_fatal_error", record.last_fatal_error);
}

template <class FactsType, class Visit>
void facts_members(FactsType& facts, const Visit& visit) {
  visit("accelerator", facts.accelerator);
  visit("chip_count", facts.chip_count);
  visit("topology", facts.topology);
  visit("ici_resiliency", facts.ici_resiliency);
  visit("slice_cores", facts.slice_cores);
  visit("worker_id", facts.worker_id);
  visit("worker_hostnames", facts.worker_hostnames);
  // Most hosts have none, and their file stays as earlier releases wrote it.
  if (!std::is_const_v<FactsType> || !facts.topology_mode.empty()) {
    visit("topology_mode", facts.topology_mode);
  }
}

struct Writer {
  json& object;

  template <class Value>
  void operator()(const char* key, const Value& value) const {
    object[key] = value;
  }
  template <class Value>
  void operator()(const char* key, const std::optional<Value>& value) const {
    if (value) object[key] = *value;
  }
};

struct Reader {
  const json& object;

  template <class Value>
  void operator()(const char* key, Value& value) const {
    if (!object.contains(key)) return;
    const auto& member = object.at(key);
    if constexpr (std::is_integral_v<Value>) {
      constexpr auto largest = static_cast<std::uint64_t>(std::numeric_limits<Value>::max());
      if (member.is_number() &&
          (!member.is_number_unsigned() || member.get<std::uint64_t>() > largest)) {
        throw std::runtime_error(std::string(key) + " is out of range");
      }
    }
    member.get_to(value);
  }
  template <class Value>
  void operator()(const char* key, std::optional<Value>& value) const {
    if (object.contains(key)) (*this)(key, value.emplace());
  }
};

PersistedState from_document(const json& document) {
  PersistedState state;
  Reader{document}("pci_device", state.table.pci_device);
  Reader{document}("partition_ids", state.partition_ids);
  std::set<std::string> ids;
  for (const auto& object : document.at("chips")) {
    auto& record = state.table.records.emplace_back();
    record_members(record, Reader{object});
    if (record.id.empty() || !ids.insert(record.id).second) {
      throw std::runtime_error("a chip's id is missing or repeated");
    }
  }
  for (const auto& entry : document.at("answers").items()) {
    facts_members(state.answers[entry.key()], Reader{entry.value()});
  }
  return state;
}

}  // namespace

void apply_last_answers(std::vector<Source>& remote_sources, LastAnswers& answers) {
  for (auto& source : remote_sources) {
    if (source.facts) {
      answers[source.stored_key] = *source.facts;
    } else if (const auto last = answers.find(source.stored_key); last != answers.end()) {
      source.facts = last->second;
    }
  }
}

bool lost_slice_description(const std::vector<Source>& remote_sources, const LastAnswers& answers) {
  const auto describes = [](const Facts& facts) {
    return !facts.accelerator.empty() || !facts.topology.empty();
  };
  bool blank = false;
  for (const auto& source : remote_sources) {
    if (!source.facts) continue;
    if (describes(*source.facts)) return false;
    const auto last = answers.find(source.stored_key);
    blank = blank || (last != answers.end() && describes(last->second));
  }
  return blank;
}

std::string to_text(const PersistedState& state) {
  json document{{"pci_device", state.table.pci_device},
                {"chips", json::array()},
                {"answers", json::object()}};
  for (const auto& record : state.table.records) {
    record_members(record, Writer{document["chips"].emplace_back()});
  }
  for (const auto& [source, facts] : state.answers) {
    facts_members(facts, Writer{document["answers"][source]});
  }
  if (!state.partition_ids.empty()) document["partition_ids"] = state.partition_ids;
  return document.dump(1, ' ', false, json::error_handler_t::replace) + '\n';
}

PersistedState parse_state(std::string_view text) {
  const auto document = parse_json(text);
  try {
    return from_document(document);
  } catch (const json::exception& error) {
    throw std::runtime_error(error.what());
  }
}

}  // namespace polydra::tpu
