// The commands that show a part of the node's report.
#include <poll.h>

#include "core/base/terminal.hpp"
#include "core/base/text.hpp"
#include "core/cli/commands.hpp"
#include "core/cli/inspection/node_inspector.hpp"
#include "core/cli/output.hpp"
#include "core/status/report/exchange.hpp"

namespace polydra::core {
namespace {

constexpr auto watch_interval = 1s;

using Notes = std::vector<std::string>;

/// Returns the reasons why a list may be incomplete.
Notes caveats(const NodeView& view) {
  Notes notes;
  if (!view.agent_failure.empty()) notes.push_back(view.agent_failure);
  for (const auto& damage : view.stored.damaged) notes.push_back(damage);
  for (const auto& backend : view.report.backends) {
    if (!backend.problem.empty()) notes.push_back(backend.problem);
  }
  return notes;
}

/// What a command prints on standard output and on standard error.
struct Listing {
  std::string output;
  Notes notes;
  bool operator==(const Listing&) const = default;

  void print() const {
    show(output);
    for (const auto& text : notes) print_note(text);
  }
};

bool has_name(const DeviceReport& report, const std::string& name) {
  return name == report.device.name || name == report.backend ||
         name == report.driver + "/" + report.device.name ||
         std::ranges::count(report.chips, name) > 0;
}

std::vector<DeviceReport> filtered(std::vector<DeviceReport> devices, const DeviceFilter& filter) {
  std::erase_if(devices, [&](const DeviceReport& report) {
    const auto is_named = [&](const std::string& name) { return has_name(report, name); };
    return (!filter.names.empty() && std::ranges::none_of(filter.names, is_named)) ||
           (filter.unhealthy && report.health.health == Health::healthy) ||
           (filter.cordoned && !report.cordon) || (filter.held && report.holders.empty());
  });
  return devices;
}

void require_known_names(const NodeReport& report, const DeviceFilter& filter) {
  std::vector<std::string> known;
  for (const auto& backend : report.backends) known.push_back(backend.name);
  for (const auto& device : report.devices) {
    known.push_back(device.device.name);
    known.push_back(device.driver + "/" + device.device.name);
  }
  for (const auto& name : filter.names) {
    if (std::ranges::count(known, name) > 0) continue;
    throw Error("no device or backend is named {}{}", quote(name),
                known.empty() ? "" : "; the nearest is " + nearest(name, known));
  }
}

Listing device_listing(const NodeView& view, const DeviceFilter& filter, Output output,
                       JsonLayout layout) {
  const auto& devices = view.report.devices;
  const auto listed = filtered(devices, filter);
  Listing listing{"", caveats(view)};
  auto& notes = listing.notes;
  if (output == Output::json) {
    listing.output = json_text(devices_json(listed), layout);
  } else if (!listed.empty()) {
    auto [text, folded] = devices_text(listed, filter.all ? Folding::none : Folding::idle_parts);
    listing.output = std::move(text);
    if (folded > 0) {
      notes.push_back(fmt::format(
          "partitions and trays that no one holds are left out; --all lists those {} too", folded));
    }
  } else if (!devices.empty()) {
    notes.emplace_back("no device passes the filters");
  }
  if (view.agent != AgentState::answering) {
    for (const auto& note : view.report.readiness.notes) notes.push_back(note);
  }
  if (!view.stored.unreadable.empty()) {
    notes.push_back(view.stored.unreadable[0] + "; names and holders are certain only for root");
  }
  if (output == Output::text && view.agent == AgentState::absent) {
    notes.emplace_back(
        "no agent is running, so this list comes from scanning the machine directly");
  }
  if (output == Output::text && devices.empty()) {
    notes.emplace_back("no backend finds a device; 'polydra doctor' looks for the cause");
  }
  return listing;
}

/// Waits for one interval. Returns false as soon as standard output is closed by its reader.
bool wait_for_next_refresh() {
  pollfd output{STDOUT_FILENO, 0, 0};
  return ::poll(&output, 1, watch_interval / 1ms) <= 0;
}

}  // namespace

int list_devices(const Config& config, const DeviceFilter& filter, Output output) {
  const auto view = NodeInspector(config).inspect(NodeInspector::Backends::open);
  require_known_names(view.report, filter);
  device_listing(view, filter, output, JsonLayout::indented).print();
  return 0;
}

int watch_devices(const Config& config, const DeviceFilter& filter, Output output) {
  NodeInspector inspector(config);
  std::optional<Listing> shown;
  do {
    auto listing = device_listing(inspector.inspect(NodeInspector::Backends::open), filter, output,
                                  JsonLayout::one_line);
    if (listing == shown) continue;
    if (output == Output::text && !clear_screen() && shown) show("\n");
    listing.print();
    shown = std::move(listing);
  } while (wait_for_next_refresh());
  return 0;
}

int list_claims(const Config& config, Output output) {
  auto view = NodeInspector(config).inspect(NodeInspector::Backends::skip);
  if (!view.stored.unreadable.empty()) throw Error("{}; run as root", view.stored.unreadable[0]);
  auto& claims = view.report.claims;
  std::ranges::sort(claims, [](const auto& a, const auto& b) {
    return std::tie(a.namespace_name, a.name, a.uid, a.driver) <
           std::tie(b.namespace_name, b.name, b.uid, b.driver);
  });
  Listing listing{output == Output::json ? json_text(claims_json(claims))
                  : claims.empty()       ? ""
                                         : claims_text(claims),
                  caveats(view)};
  auto& notes = listing.notes;
  if (output == Output::text && claims.empty()) notes.emplace_back("no claim is on this node");
  // A pod can be stuck with no claim listed, if the kubelet has never reached the agent.
  if (view.report.mode == Mode::standalone) {
    notes.emplace_back("standalone mode has no claims: any container may name any device");
  } else if (view.agent == AgentState::absent) {
    notes.push_back(fmt::format(
        "no agent is running with the state_dir {}, so no claim can be prepared or unprepared",
        config.state_dir.native()));
  }
  for (const auto& problem : view.report.readiness.problems) {
    if (std::ranges::count(notes, problem) == 0) notes.push_back(problem);
  }
  listing.print();
  return 0;
}

int probe(const Config& config, bool for_readiness) {
  const auto& directory = config.probe_dir.empty() ? config.state_dir : config.probe_dir;
  const auto report = ask_running_agent(directory);
  if (!report) throw Error("no agent answers in {}", directory.native());
  const auto& problems =
      for_readiness ? report->readiness.problems : report->readiness.restart_reasons;
  for (const auto& problem : problems) print_note(problem);
  return problems.empty() ? 0 : 1;
}

}  // namespace polydra::core
