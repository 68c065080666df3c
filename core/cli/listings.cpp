// The commands that show a part of the node's report.
#include <poll.h>

#include "core/cli/commands.hpp"
#include "core/cli/inspection/node_inspector.hpp"
#include "core/cli/json_output.hpp"
#include "core/cli/terminal.hpp"
#include "core/cli/text_output.hpp"
#include "core/status/report/exchange.hpp"

namespace polydra::core {
namespace {

constexpr auto watch_interval = 1s;

using Remarks = std::vector<std::string>;

/// Whatever makes a list less than the whole truth. For standard error.
Remarks caveats(const NodeView& view) {
  Remarks remarks;
  if (!view.agent_failure.empty()) remarks.push_back(view.agent_failure);
  for (const auto& damage : view.stored.damaged) remarks.push_back(damage);
  for (const auto& backend : view.report.backends) {
    if (!backend.problem.empty()) remarks.push_back(backend.problem);
  }
  return remarks;
}

struct Screen {
  std::string output;
  Remarks remarks;
  bool operator==(const Screen&) const = default;

  void present() const {
    show(output);
    for (const auto& text : remarks) remark(text);
  }
};

Screen device_screen(const NodeView& view, Output output, JsonLayout layout) {
  const auto& devices = view.report.devices;
  Screen screen{output == Output::json ? devices_json(devices, layout)
                : devices.empty()      ? ""
                                       : devices_text(devices),
                caveats(view)};
  auto& remarks = screen.remarks;
  if (view.agent != AgentState::answering) {
    const auto& notes = view.report.readiness.notes;
    remarks.insert(remarks.end(), notes.begin(), notes.end());
  }
  if (!view.stored.unreadable.empty()) {
    remarks.push_back(view.stored.unreadable[0] + "; names and holders are certain only for root");
  }
  if (output == Output::text && view.agent == AgentState::absent) {
    remarks.emplace_back("no agent is running, so this is a look at the machine itself");
  }
  if (output == Output::text && devices.empty()) {
    remarks.emplace_back("no backend finds a device; 'polydra doctor' looks for the cause");
  }
  return screen;
}

/// False as soon as nobody reads the output any more.
bool wait_for_next_look() {
  pollfd output{STDOUT_FILENO, 0, 0};
  return ::poll(&output, 1, watch_interval / 1ms) <= 0;
}

}  // namespace

int list_devices(const Config& config, Output output) {
  device_screen(NodeInspector(config).look(NodeInspector::Backends::open), output,
                JsonLayout::indented)
      .present();
  return 0;
}

int watch_devices(const Config& config, Output output) {
  NodeInspector inspector(config);
  std::optional<Screen> shown;
  do {
    auto screen =
        device_screen(inspector.look(NodeInspector::Backends::open), output, JsonLayout::one_line);
    if (screen == shown) continue;
    if (output == Output::text && !clear_screen() && shown) show("\n");
    screen.present();
    shown = std::move(screen);
  } while (wait_for_next_look());
  return 0;
}

int list_claims(const Config& config, Output output) {
  auto view = NodeInspector(config).look(NodeInspector::Backends::leave);
  if (!view.stored.unreadable.empty()) throw Error("{}; run as root", view.stored.unreadable[0]);
  auto& claims = view.report.claims;
  std::sort(claims.begin(), claims.end(), [](const auto& a, const auto& b) {
    return std::tie(a.namespace_name, a.name, a.uid, a.driver) <
           std::tie(b.namespace_name, b.name, b.uid, b.driver);
  });
  Screen screen{output == Output::json ? claims_json(claims)
                : claims.empty()       ? ""
                                       : claims_text(claims),
                caveats(view)};
  auto& remarks = screen.remarks;
  if (output == Output::text && claims.empty()) remarks.emplace_back("no claim is on this node");
  // A pod can be stuck without the kubelet ever having reached us.
  if (view.report.mode == Mode::standalone) {
    remarks.emplace_back("standalone mode has no claims: any container may name any device");
  } else if (view.agent == AgentState::absent) {
    remarks.push_back(fmt::format(
        "no agent is running with the state_dir {}, so no pod can get or give up a device",
        config.state_dir.native()));
  }
  for (const auto& problem : view.report.readiness.problems) {
    if (std::count(remarks.begin(), remarks.end(), problem) == 0) remarks.push_back(problem);
  }
  screen.present();
  return 0;
}

int probe(const Config& config, bool for_readiness) {
  const auto& directory = config.probe_dir.empty() ? config.state_dir : config.probe_dir;
  const auto report = ask_running_agent(directory);
  if (!report) throw Error("no agent answers in {}", directory.native());
  const auto& problems =
      for_readiness ? report->readiness.problems : report->readiness.restart_reasons;
  for (const auto& problem : problems) remark(problem);
  return problems.empty() ? 0 : 1;
}

}  // namespace polydra::core
