#pragma once

#include "core/cli/inspection/inspected_backend.hpp"
#include "core/cli/inspection/stored_state.hpp"
#include "core/model/assignment.hpp"
#include "core/status/report/report.hpp"

namespace polydra::core {

enum class AgentState { answering, absent, silent, out_of_reach };

struct NodeView {
  NodeReport report{};
  AgentState agent = AgentState::absent;
  /// Why an agent that may be running gave no report.
  std::string agent_failure{};
  /// Read only if the report is not an agent's.
  StoredState stored{};
};

/// Gets the running agent's report, or else makes the same one and changes nothing on the way.
/// For one thread, which its backends' processes die with.
class NodeInspector {
 public:
  /// Throws ConfigError at a flag that is no backend's.
  explicit NodeInspector(Config config);

  /// Without backends, devices are left out and the hardware is left alone.
  enum class Backends { open, leave };
  /// Throws ConfigError.
  NodeView look(Backends backends);

 private:
  struct Opened {
    std::unique_ptr<InspectedBackend> backend;
    BackendSettings settings;
  };

  void add_backend(NodeView& view, const std::string& name,
                   const std::vector<Assignment>& assignments);
  Opened& open(const std::string& name, BackendReport& report, const NodeView& view);
  Scan scan(Backend& backend, Readiness& readiness);

  const Config config_;
  /// Kept from one look to the next, since some health and readings come from the difference.
  std::map<std::string, Opened> opened_;
  std::optional<TextMap> node_labels_;
};

}  // namespace polydra::core
