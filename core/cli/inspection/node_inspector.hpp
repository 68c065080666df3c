#pragma once

#include "core/cli/inspection/inspected_backend.hpp"
#include "core/cli/inspection/stored_state.hpp"
#include "core/model/claim.hpp"
#include "core/status/report/report.hpp"

namespace polydra::core {

enum class AgentState { answering, absent, unresponsive, permission_denied };

struct NodeView {
  NodeReport report{};
  AgentState agent = AgentState::absent;
  /// Why an agent that may be running gave no report.
  std::string agent_failure{};
  /// This is filled in only if no agent answered.
  StoredState stored{};
};

/// Such a backend is kept closed, for a rival or a rollout, and nothing is wrong with it.
inline bool is_idle(const BackendReport& backend) { return backend.up && !backend.problem.empty(); }

/// Gets the running agent's report. If no agent answers, builds the same report read-only.
/// Use it from one thread only: a backend's process dies with the thread that started it.
class NodeInspector {
 public:
  /// Throws ConfigError if a flag belongs to no installed backend.
  explicit NodeInspector(Config config);

  /// With `skip`, no backend is started, and the report has no devices.
  enum class Backends { open, skip };
  /// Throws ConfigError.
  NodeView inspect(Backends backends);

 private:
  struct Opened {
    std::unique_ptr<InspectedBackend> backend;
    BackendSettings settings;
    bool is_open = false;
  };

  void add_backend(NodeView& view, const std::string& name,
                   const std::vector<Assignment>& assignments);
  /// Leaves the backend closed beside a rival, and then says so in `report`.
  Opened& open(const std::string& name, BackendReport& report, const NodeView& view);
  Scan scan(Backend& backend, std::int64_t shares, Readiness& readiness);

  const Config config_;
  /// Backends stay open between calls, because some health and readings compare two samples.
  std::map<std::string, Opened> opened_;
  /// The backends that would leave their driver name to another, each with that other, if any.
  TextMap gives_way_to_;
  bool must_start_over_ = false;
  std::optional<TextMap> node_labels_;
};

}  // namespace polydra::core
