// `polydra bundle`: the node's part of a bug report.
#include <sys/utsname.h>

#include <array>

#include "core/base/bundle/archive.hpp"
#include "core/base/bundle/bundle.hpp"
#include "core/base/bundle/own_messages.hpp"
#include "core/base/terminal.hpp"
#include "core/cli/bundle/sources.hpp"
#include "core/cli/commands.hpp"
#include "core/cli/inspection/node_inspector.hpp"
#include "core/cli/output.hpp"

namespace polydra::core {
namespace {

void add_versions(Bundle& bundle, const NodeView& view) {
  utsname kernel{};
  ::uname(&kernel);
  auto backends = Json::array();
  for (const auto& backend : view.report.backends) {
    backends.push_back(
        {{"name", backend.name}, {"driver", backend.driver}, {"version", backend.version}});
  }
  const Json versions{{"node", view.report.node_name},
                      {"mode", to_string(view.report.mode)},
                      {"command", POLYDRA_VERSION},
                      {"agent", view.agent == AgentState::answering ? view.report.version : ""},
                      {"backends", backends},
                      {"kernel", std::string(kernel.release)},
                      {"architecture", std::string(kernel.machine)}};
  bundle.add_facts(versions);
  bundle.documents["node/versions.json"] = versions;
}

void add_devices(Bundle& bundle, const NodeReport& report, const fs::path& host_root) {
  const auto devices = devices_json(report.devices);
  // Reasons and notices are left out here, since a backend may put anything into them.
  for (const auto& device : devices) {
    for (const char* field : {"name", "hardware_id", "model", "pci_address", "driver_version",
                              "firmware_version", "attributes", "capacity", "readings"}) {
      bundle.add_facts(member(device, field));
    }
  }
  bundle.documents["node/devices.json"] = devices;

  auto sysfs = Json::object();
  for (const auto& one : report.devices) {
    const auto& address = one.device.pci_address;
    if (!address.empty() && !sysfs.contains(address))
      sysfs[address] = pci_attributes(host_root, address);
  }
  bundle.add_facts(sysfs);
  bundle.documents["node/sysfs.json"] = sysfs;
}

/// Messages may quote what records hold, although no listing shows it.
void add_stored_names(Bundle& bundle, const StoredState& stored) {
  for (const auto& [driver, state] : stored.drivers) {
    for (const auto& record : state.records) {
      bundle.names[record.pod_claim_name] = "claim";
      for (const auto& device : record.devices) {
        for (const auto& [name, value] : device.parameters) bundle.names[value] = "value";
      }
    }
  }
}

bool is_named_like_a_secret(const std::string& setting) {
  constexpr std::array signs{"auth", "credential", "key", "pass", "secret", "token"};
  const auto name = lower_case(setting.substr(setting.rfind('.') + 1));
  return setting.starts_with("backends.") && std::ranges::any_of(signs, [&](const char* sign) {
           return name.find(sign) != std::string::npos;
         });
}

void add_settings(Bundle& bundle, Json config) {
  for (const auto& item : config["settings"].items()) {
    bundle.facts.push_back(item.key());
    auto& setting = item.value();
    const auto value = text_of(setting, "value");
    const bool is_secret = is_named_like_a_secret(item.key());
    if (is_secret) bundle.names[value] = "secret";
    if (!value.empty() && (is_secret || text_of(setting, "origin").starts_with("the variable ")))
      setting["value"] = "***";
  }
  bundle.documents["node/config.json"] = std::move(config);
}

Bundle collect_node_bundle(const CommandLine& line, const Config& config) {
  NodeInspector inspector(config);
  Bundle bundle{.facts = {config.node_name}};
  bundle.collect("the devices and claims", [&] {
    const auto view = inspector.inspect(NodeInspector::Backends::open);
    add_versions(bundle, view);
    add_devices(bundle, view.report, config.host_root);
    bundle.documents["node/claims.json"] = claims_json(view.report.claims);
    if (!view.stored.unreadable.empty())
      bundle.missing.push_back("the stored claims: " + view.stored.unreadable[0] + "; run as root");
  });
  add_stored_names(bundle, read_stored_state(config.state_dir));
  const auto findings = doctor_findings(line);
  for (const auto& finding : findings) bundle.facts.push_back(finding.check);
  bundle.documents["node/doctor.json"] = findings_json(findings);
  add_settings(bundle, checked_config_json(line));
  bundle.collect("the words of the backends' messages",
                 [&] { bundle.backend_messages = backend_messages(config); });
  return bundle;
}

}  // namespace

int write_node_bundle(const CommandLine& line, const std::string& file) {
  require_archive_destination(file);
  const auto config = load_for_command(line);
  auto bundle = collect_node_bundle(line, config);
  bundle.collect("the journal", [&] {
    auto lines = journal_lines(config.host_root);
    bundle.logs["logs/journal.log"] = std::move(lines);
  });
  const auto now = std::time(nullptr);
  write_archive(file, gzipped_tar(bundle_files(bundle, own_messages(), now), now));
  for (const auto& part : bundle.missing) print_note("the bundle lacks " + part);
  return 0;
}

int print_unredacted_bundle(const CommandLine& line) {
  const auto bundle = collect_node_bundle(line, load_for_command(line));
  show(json_text(agent_part_json(bundle), JsonLayout::one_line));
  return 0;
}

}  // namespace polydra::core
