// One config's rollout. It reaches the cluster and the clock only through a RolloutClient.
#pragma once

#include "controller/rollouts/assessment.hpp"
#include "controller/rollouts/installer_job.hpp"
#include "controller/runtime/context.hpp"

namespace polydra::controller {

class RolloutClient {
 public:
  virtual ~RolloutClient() = default;

  /// By the wall clock, since a node's Progress outlasts the controller.
  [[nodiscard]] virtual std::time_t now() const = 0;
  /// When this replica became the leader.
  [[nodiscard]] virtual std::time_t leader_since() const = 0;
  virtual void requeue_at(std::time_t time) = 0;
  /// Keeps one node's failure from the others. Returns whether `work` succeeded.
  virtual bool attempt(const Node& node, const std::function<void()>& work) = 0;

  /// Returns the Node as it is after the merge patch.
  virtual Node patch_node(const Node& node, Json patch) = 0;
  /// Asks the API server, and not a cache, whether the config is still at its generation.
  virtual bool is_latest(const AcceleratorConfig& config) = 0;
  /// As evict_holders in drain.hpp.
  virtual std::vector<std::string> drain(const RolloutSpec& spec, const Node& node,
                                         const std::string& purpose) = 0;

  [[nodiscard]] virtual ObjectName job_named(const std::string& name) const = 0;
  /// Nothing only if the API server says that there is none.
  virtual std::optional<InstallerJob> find_job(const ObjectName& job) = 0;
  /// These return the API server's reason if it will never accept the object, and otherwise
  /// nothing, also if the object exists.
  virtual std::optional<std::string> create_job(Json manifest) = 0;
  virtual std::optional<std::string> create_claim_template(Json manifest) = 0;
  /// As pod_failure in installer_job.hpp.
  virtual std::string job_failure(const ObjectName& job) = 0;

  virtual void record(const Node& node, Severity severity, const char* reason,
                      const std::string& message) = 0;
  virtual void count_result(const char* reason) = 0;
};

struct RolloutNode {
  Node node;
  Observation seen;
};

/// Lasts for one pass, which calls count, advance, start and install_tools in that order.
struct Rollout {
  RolloutClient& client;
  const AcceleratorConfig& config;
  const RolloutSpec& spec;
  /// The nodes that the config selects.
  std::vector<RolloutNode> nodes;
  /// Why no installer may start; empty if one may.
  std::string blocked_by{};
  bool halted = false;
  Budget budget{spec.policy};
  /// The status of each tool.
  Json::array_t tools{};

  /// Counts the slots in use, also those of the cluster's nodes that are no longer selected.
  void count(const Objects<Node>& cluster);
  /// Takes each node that has a slot one step further.
  void advance();
  /// Gives slots to nodes that wait, but only if the nodes with a slot were just read from the API
  /// server. Returns whether the next pass has to read them.
  bool start(bool slots_are_fresh);
  void install_tools();
  /// The config's status.rollout.
  [[nodiscard]] Json status() const;
};

bool is_in_rollout_of(const Node& node, const AcceleratorConfig& config);

/// Releases a node that no rollout wants any more, once its installer has ended and any reboot
/// that the installer calls for is done.
void release_orphan(RolloutClient& client, Node& node);

}  // namespace polydra::controller
