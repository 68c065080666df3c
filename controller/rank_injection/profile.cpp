#include "controller/rank_injection/profile.hpp"

#include "core/base/formats/yaml.hpp"
#include "core/base/names.hpp"

namespace polydra::controller::rank_injection {
namespace {

enum class TakesPort { no, optionally, always };

Placeholder parse_placeholder(std::string_view text) {
  static const std::map<std::string, std::pair<Fact, TakesPort>> facts{
      {"rank", {Fact::rank, TakesPort::no}},
      {"world_size", {Fact::world_size, TakesPort::no}},
      {"hosts", {Fact::hosts, TakesPort::optionally}},
      {"coordinator", {Fact::coordinator, TakesPort::no}},
      {"slice", {Fact::slice, TakesPort::no}},
      {"slices", {Fact::slices, TakesPort::no}},
      {"slices_coordinator", {Fact::slices_coordinator, TakesPort::no}},
      {"first_host", {Fact::first_host, TakesPort::no}},
      {"slice_rank", {Fact::slice_rank, TakesPort::no}},
      {"slice_size", {Fact::slice_size, TakesPort::no}},
      {"slice_hosts", {Fact::slice_hosts, TakesPort::optionally}},
      {"slice_process", {Fact::slice_process, TakesPort::no}},
      {"slice_addresses", {Fact::slice_addresses, TakesPort::always}},
      {"port", {Fact::port, TakesPort::always}},
      {"host", {Fact::host, TakesPort::no}},
      {"job", {Fact::job, TakesPort::no}},
      {"namespace", {Fact::namespace_name, TakesPort::no}},
  };
  const auto colon = text.find(':');
  const std::string name(text.substr(0, colon));
  const auto found = facts.find(name);
  if (found == facts.end()) {
    std::vector<std::string> names;
    names.reserve(facts.size());
    for (const auto& fact : facts) names.push_back(fact.first);
    throw Error("{} is not a fact; the nearest is {}", quote(name), core::nearest(name, names));
  }
  const auto [fact, takes_port] = found->second;
  if (colon == std::string_view::npos) {
    if (takes_port == TakesPort::always) throw Error("{0} needs a port: ${{{0}:8471}}", name);
    return {fact};
  }
  if (takes_port == TakesPort::no) throw Error("{} takes no port; write it after the }}", name);
  const auto port = core::parse_int(text.substr(colon + 1));
  if (!port || *port < 1 || *port > 65535)
    throw Error("the port of {} must be from 1 to 65535", name);
  return {fact, port};
}

void check_keys(const Json& map, std::string_view what, const std::vector<std::string>& known) {
  if (!map.is_object()) throw Error("{} must be a map with the keys {}", what, join(known));
  for (const auto& entry : map.items()) {
    if (std::ranges::find(known, entry.key()) == known.end()) {
      throw Error("{} has the unknown key {}; the nearest valid key is {}", what,
                  quote(entry.key()), core::nearest(entry.key(), known));
    }
  }
}

std::string checked_text(const Json& map, const char* key) {
  if (map.contains(key) && text_of(map, key).empty()) throw Error("{} must be text", key);
  return text_of(map, key);
}

std::vector<std::string> checked_texts(const Json& map, const char* key) {
  auto texts = texts_of(map, key);
  if (map.contains(key) && (!map[key].is_array() || map[key].size() != texts.size()))
    throw Error("{} must be a list of texts", key);
  return texts;
}

DeviceKind parse_device_kind(const Json& json) {
  check_keys(json, "devices",
             {"resource", "driver", "driver_sets", "topology_labels", "chips_per_host",
              "ambiguous_topologies", "model_labels", "topology_annotation", "topology_parameter"});
  DeviceKind kind{
      checked_text(json, "resource"),          checked_text(json, "driver"),
      checked_texts(json, "driver_sets"),      checked_texts(json, "topology_labels"),
      int_of(json, "chips_per_host"),          checked_texts(json, "ambiguous_topologies"),
      checked_texts(json, "model_labels"),     checked_text(json, "topology_annotation"),
      checked_text(json, "topology_parameter")};
  if (kind.resource.empty() && kind.driver.empty())
    throw Error("devices must name a resource, a driver or both");
  if (json.contains("chips_per_host") && kind.chips_per_host.value_or(0) < 1)
    throw Error("chips_per_host must be a whole number above 0");
  return kind;
}

Rule parse_rule(const Json& json) {
  check_keys(json, "the entry", {"name", "value", "when"});
  const auto name = text_of(json, "name");
  if (!core::is_c_identifier(name))
    throw Error("the name must be letters, digits and underscores, not {}", quote(name));
  const auto value = core::scalar_text(member(json, "value"));
  if (!value) throw Error("{} needs a value that is text", name);
  Rule rule{name, ValueTemplate(*value)};
  if (!json.contains("when")) return rule;
  const auto& when = json["when"];
  check_keys(when, "when", {"multislice", "selects"});
  rule.selects = checked_text(when, "selects");
  if (when.contains("multislice")) {
    if (!when["multislice"].is_boolean()) throw Error("multislice must be true or false");
    rule.multislice = bool_of(when, "multislice");
  }
  return rule;
}

std::vector<Rule> parse_rules(const Json::array_t& entries) {
  if (entries.empty()) throw Error("env must be a list with at least one variable");
  std::vector<Rule> rules;
  for (const auto& entry : entries) {
    try {
      auto rule = parse_rule(entry);
      const auto hides_it = [&](const Rule& earlier) {
        return earlier.name == rule.name && rule.selects.starts_with(earlier.selects) &&
               (!earlier.multislice || earlier.multislice == rule.multislice);
      };
      if (std::ranges::any_of(rules, hides_it))
        throw Error("an earlier entry for {} always wins; put the narrower one first", rule.name);
      rules.push_back(std::move(rule));
    } catch (const Error& error) {
      throw Error("entry {} of env: {}", rules.size() + 1, error.what());
    }
  }
  return rules;
}

}  // namespace

ValueTemplate::ValueTemplate(std::string_view text) {
  while (!text.empty()) {
    if (text.starts_with("$${")) {
      tail_ += "${";
      text.remove_prefix(3);
    } else if (text.starts_with("${")) {
      const auto end = text.find('}');
      if (end == std::string_view::npos) throw Error("{} lacks its }}", quote(text));
      parts_.emplace_back(std::exchange(tail_, {}), parse_placeholder(text.substr(2, end - 2)));
      text.remove_prefix(end + 1);
    } else {
      tail_ += text.front();
      text.remove_prefix(1);
    }
  }
}

std::string ValueTemplate::filled(const std::function<std::string(Placeholder)>& value_of) const {
  std::string text;
  for (const auto& [before, placeholder] : parts_) text += before + value_of(placeholder);
  return text + tail_;
}

Profile parse_profile(const std::string& name, std::string_view text, const std::string& file) {
  const auto documents = core::parse_documents(text, file);
  try {
    if (documents.size() != 1) throw Error("a profile is one document, not {}", documents.size());
    const auto& json = documents.front();
    check_keys(json, "a profile", {"devices", "env"});
    Profile profile{.name = name, .rules = parse_rules(items_of(json, "env"))};
    if (json.contains("devices")) profile.devices = parse_device_kind(json["devices"]);
    return profile;
  } catch (const Error& error) {
    throw Error("{}: {}", file, error.what());
  }
}

Profiles load_profiles(const core::fs::path& directory) {
  const TextMap shipped{
#include "shipped_profiles.inc"
  };
  Profiles profiles;
  for (const auto& [name, text] : shipped) profiles.emplace(name, parse_profile(name, text, name));
  if (directory.empty()) return profiles;

  if (!core::fs::is_directory(directory))
    throw Error("wiring.profile_dir is {}, which is not a directory", directory.string());
  for (const auto& entry : core::list_directory(directory)) {
    // The kubelet keeps a ConfigMap's versions under such names.
    if (entry.starts_with('.')) continue;
    const auto file = (directory / entry).string();
    const auto name = core::between(entry, "", ".yaml").value_or("");
    if (name.empty() || !is_label_value(name))
      throw Error("{} must be named NAME.yaml, where NAME can be the value of a label", file);
    profiles.insert_or_assign(
        name, parse_profile(name, core::read_required_file(file, 256 * core::kib), file));
  }
  return profiles;
}

}  // namespace polydra::controller::rank_injection
