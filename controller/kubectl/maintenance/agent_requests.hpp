// Asks a node's agent for the maintenance of one device, and waits for its answer.
#pragma once

#include "controller/kubectl/maintenance/time_limit.hpp"
#include "controller/maintenance/permissions.hpp"
#include "controller/maintenance/pools.hpp"
#include "controller/maintenance/requests.hpp"

namespace polydra::controller::kubectl {

struct MaintenanceOptions {
  std::string node{};
  /// NAME or DRIVER/NAME.
  std::string device{};
  std::string reason{};
  std::chrono::seconds timeout{};
  /// For a drain. Without it, each pod has its own.
  std::optional<std::int64_t> grace_seconds{};

  /// Such as "kubectl polydra drain node-1 chip-0".
  [[nodiscard]] std::string command(std::string_view verb) const {
    return fmt::format("kubectl polydra {} {} {}", verb, node, device);
  }
};

class AgentRequests {
 public:
  /// Throws at what would make a request futile: a missing Node or permission, or an old agent.
  /// `more_permissions` are those that the command needs beyond asking the agent.
  AgentRequests(Api& api, const MaintenanceOptions& options, const TimeLimit& limit,
                std::vector<maintenance::Permission> more_permissions = {});

  /// Returns any answer, also a refusal. Throws if none comes in time. A cordon or an uncordon then
  /// stays on the Node, and a reset is withdrawn.
  core::MaintenanceAnswer ask(core::MaintenanceAction action, bool is_repeat = false);

  /// As they were before the first request.
  [[nodiscard]] const maintenance::Pools& pools() const { return pools_; }

 private:
  void require_node();
  void require_recent_agent() const;
  std::optional<core::MaintenanceAnswer> await_answer(const core::MaintenanceRequest& request);
  void require_still_on_node(const core::MaintenanceRequest& request);
  /// Leaves a later request with the same key alone. Returns false, after a note, if it fails.
  bool withdraw(const core::MaintenanceRequest& request);
  [[nodiscard]] std::string cause_of_silence() const;

  Api& api_;
  const MaintenanceOptions& options_;
  const TimeLimit& limit_;
  const ObjectName node_{"", options_.node};
  std::string user_;
  bool node_is_ready_ = false;
  bool has_noted_delay_ = false;
  maintenance::Pools pools_;
};

}  // namespace polydra::controller::kubectl
