#pragma once

#include "controller/rollouts/assessment.hpp"
#include "controller/rollouts/installer_job.hpp"
#include "controller/rollouts/node_writer.hpp"
#include "controller/runtime/reconciler.hpp"

namespace polydra::controller {

struct RolloutTools {
  const Context& context;
  Reconciler& loop;
  const Cache<InstallerJob>& jobs;
  /// When this replica began to lead.
  TimePoint began;
};

/// One config's rollout, as it stands in this pass.
struct Rollout {
  const AcceleratorConfig& config;
  const RolloutSpec& spec;
  Budget budget;
  /// Why no installer may start; empty if one may.
  std::string held{};
  bool halted = false;
};

/// Takes one node a step on. Each step is one write, or one that can be repeated.
class NodeRollout {
 public:
  NodeRollout(const RolloutTools& tools, Rollout& rollout, Node& node, const Observation& seen);

  /// For a node with no slot, once the budget has given it one.
  void start(const Assessment& assessment);
  /// For a node whose progress is this rollout's, and that has been read fresh.
  void advance();

 private:
  void check();
  void drain();
  void await_installer();
  void await_reboot();
  void verify();
  void recover();

  void begin(Part part, bool with_check);
  void aim_at(Part part);
  void enter(Phase phase, const std::string& message);
  void say(const std::string& message);
  void fail(const std::string& cause);
  void finish();
  /// After a detour for the driver. False if no firmware waits to be verified.
  bool returns_to_firmware();
  [[nodiscard]] bool may_go_on_unasked() const;
  void release(const char* reason, const std::string& message);
  /// Before an installer has started: gives the node back, or holds it, if it is not to go on.
  bool stops_here();
  bool is_overdue(std::chrono::seconds timeout);
  void create_job();
  [[nodiscard]] std::string describe_failure(const std::string& what,
                                             const std::string& fallback) const;
  [[nodiscard]] std::string subject() const;

  const RolloutTools& tools_;
  Rollout& rollout_;
  const RolloutSpec& spec_;
  Node& node_;
  const Observation& seen_;
  NodeWriter writer_;
  Progress progress_;
};

/// Also one that has outlived its timeout, as a firmware's may.
bool runs_installer(const RolloutTools& tools, const Node& node);

/// Gives back a node that no rollout wants any more, once its installer has ended and any reboot
/// that this calls for is done.
void release_disowned(const RolloutTools& tools, Node& node);

}  // namespace polydra::controller
