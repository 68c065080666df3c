#include "core/base/bundle/bundle.hpp"

#include <array>

#include "core/base/bundle/redactor.hpp"
#include "core/base/clock.hpp"
#include "core/base/error.hpp"
#include "core/base/json_text.hpp"
#include "core/base/names.hpp"

namespace polydra::core {
namespace {

constexpr const char* archive_directory = "polydra-bundle/";

constexpr auto file_descriptions = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"cluster/agent-pod.json", "The image, resources and state of the agent's containers"},
    {"cluster/events.json", "Polydra's Events about the Node"},
    {"cluster/node.json", "The Node's system information, conditions and accelerator labels"},
    {"cluster/slices.json",
     "Polydra's ResourceSlices of the node, with the state of their devices"},
    {"cluster/versions.json", "The versions of Kubernetes and of the kubectl plugin"},
    {"logs/agent-previous.log", "The end of the log of the agent's previous container"},
    {"logs/agent.log", "The end of the log of the agent's container"},
    {"logs/journal.log", "The end of the journal of polydra.service"},
    {"node/claims.json", "The output of polydra claims"},
    {"node/config.json", "The effective settings, from polydra config check"},
    {"node/devices.json", "The output of polydra devices"},
    {"node/doctor.json", "The output of polydra doctor"},
    {"node/sysfs.json", "Each device's PCI ids, link, driver and error counters"},
    {"node/versions.json", "The versions of Polydra, its backends and the kernel"},
});

constexpr const char* removal_notice = R"(
What was removed

  Namespaces, pods, containers, claims, their UIDs, the values of claims'
  parameters, and users are replaced by pseudonyms such as <pod-1>. A name has
  the same pseudonym in every file. The key to them is not kept anywhere.

  Free text keeps only figures, facts about the hardware, and words that the
  messages of Polydra and its backends have. Any other word might be a name or
  a secret, and so has a pseudonym too, such as <word-1>.

  Kubeconfigs, tokens, keys and containers' environments were not collected.
  Users and passwords in URLs are removed. So are settings that come from a
  variable, and backends' settings that are named like a secret.

What remains

  The node's name, and its devices' ids, serial numbers and PCI addresses.
  A name or a value that is a figure, or one of those common words, may remain
  in a message that does not present it as one. Read the files before you
  send them.
)";

std::string readme(const TextMap& files, const std::vector<std::string>& missing,
                   std::time_t time) {
  auto text = fmt::format("A Polydra bug report for one node, made at {}.\n\nWhat is in it\n\n",
                          format_timestamp(time));
  for (const auto& [path, description] : file_descriptions) {
    if (files.contains(archive_directory + std::string(path)))
      text += fmt::format("  {:25}{}\n", path, description);
  }
  if (!missing.empty()) text += "\nWhat is missing\n\n  " + join(missing, "\n  ") + "\n";
  return text + removal_notice;
}

void keep_identities(Redactor& redactor, const Bundle& bundle) {
  const auto keep = [&](const Json& object) {
    for (const char* field : {"name", "node", "backend", "driver", "model", "hardware_id"})
      redactor.keep(text_of(object, field));
  };
  for (const auto& [path, document] : bundle.documents) {
    if (path == "cluster/node.json" || path == "node/versions.json") keep(document);
    if (path != "cluster/slices.json" && path != "node/devices.json") continue;
    for (const auto& item : document) {
      keep(item);
      keep(member(item, "spec"));
      for (const auto& device : items_of(member(item, "spec"), "devices")) keep(device);
      for (const auto& state : items_of(item, "states")) keep(state);
    }
  }
}

}  // namespace

void Bundle::add_facts(const Json& value) {
  if (value.is_string()) facts.push_back(value.get<std::string>());
  if (!value.is_structured()) return;
  for (const auto& item : value.items()) {
    if (value.is_object()) facts.push_back(item.key());
    add_facts(item.value());
  }
}

void Bundle::collect(const std::string& part, const std::function<void()>& step) {
  try {
    step();
  } catch (const Error& error) {
    missing.push_back(fmt::format("{}: {}", part, error.what()));
  }
}

Json agent_part_json(const Bundle& bundle) {
  return {{"documents", bundle.documents},
          {"missing", bundle.missing},
          {"backend_messages", bundle.backend_messages},
          {"facts", bundle.facts},
          {"names", bundle.names}};
}

void add_agent_part(Bundle& bundle, const Json& part) {
  if (members_of(part, "documents").empty()) throw Error("the agent's answer has no documents");
  // Paths and kinds are not redacted, and a path must not lead out of the archive's directory.
  for (const auto& [path, document] : members_of(part, "documents")) {
    if (is_dns_label(between(path, "node/", ".json").value_or("")))
      bundle.documents[path] = document;
  }
  for (const auto& [name, kind] : text_map_of(part, "names"))
    bundle.names[name] = is_dns_label(kind) ? kind : "name";
  for (auto& text : texts_of(part, "missing")) bundle.missing.push_back(std::move(text));
  for (auto& text : texts_of(part, "facts")) bundle.facts.push_back(std::move(text));
  bundle.backend_messages += text_of(part, "backend_messages");
}

TextMap bundle_files(const Bundle& bundle, std::string_view messages, std::time_t time) {
  Redactor redactor(fmt::format("{}\n{}", messages, bundle.backend_messages));
  for (const auto& fact : bundle.facts) redactor.allow(fact);
  keep_identities(redactor, bundle);
  for (const auto& [path, document] : bundle.documents) redactor.hide_names_in(document);
  for (const auto& [name, kind] : bundle.names) redactor.hide(name, kind);

  TextMap files;
  // Logs come first, since their lines say of which kind the names of departed pods are.
  for (const auto& [path, log] : bundle.logs) files[archive_directory + path] = redactor.log(log);
  for (const auto& [path, document] : bundle.documents)
    files[archive_directory + path] = json_text(redactor.document(document));
  auto missing = bundle.missing;
  for (auto& text : missing) text = redactor.text(text);
  auto text = readme(files, missing, time);
  files[archive_directory + std::string("README")] = std::move(text);
  return files;
}

}  // namespace polydra::core
