#pragma once

#include "controller/rollouts/rollout.hpp"

namespace polydra::controller {

/// A rollout's writes to a Node. Each is refused if the Node has changed since it was read, and
/// brings `node` up to date.
class NodeWriter {
 public:
  NodeWriter(RolloutClient& client, Node& node) : client_(client), node_(node) {}

  // These go along with the next write.
  void drop_approval() { patch_["metadata"]["annotations"][approval_annotation] = nullptr; }
  void keep_approval() { patch_["metadata"]["annotations"][approval_annotation] = "true"; }
  void mark_host_managed() { patch_["metadata"]["labels"][host_managed_label] = "true"; }
  void record_driver(const InstalledDriver& installed) {
    patch_["metadata"]["annotations"][installed_annotation] = to_annotation(installed);
  }

  /// Also cordons and labels the node if the phase calls for that, and says so in `progress`.
  void save(Progress& progress);
  /// Gives up the slot, lifts the rollout's own cordon and labels, and records an Event.
  void release(const Progress& progress, const char* reason, const std::string& message);
  /// Does nothing if there is nothing to write.
  void flush();

 private:
  /// Nothing removes it.
  void set_label(const std::string& key, const std::optional<std::string>& value);

  RolloutClient& client_;
  Node& node_;
  Json patch_;
};

/// One node's state machine. Each step is one write, or one that can be repeated.
class NodeRollout {
 public:
  NodeRollout(Rollout& rollout, RolloutNode& target)
      : rollout_(rollout), node_(target.node), seen_(target.seen) {}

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
  void validate();
  void recover();

  bool is_backend_closed();
  void watch_restarts();
  void await_report();
  void begin(Part part, bool with_check);
  void set_target(Part part);
  void enter(Phase phase, const std::string& message);
  void set_message(const std::string& message);
  void fail(const std::string& cause);
  void finish();
  /// Releases a node that has its versions, after the validation if there is one.
  void conclude(const std::string& message);
  /// Goes back to verifying the firmware, if the driver was installed only for that purpose.
  bool resume_firmware();
  [[nodiscard]] bool may_continue_unapproved() const;
  /// Before an installer has started: releases the node, or holds it, if it may not continue.
  bool cancel_or_hold();
  void cancel(const std::string& reason);
  bool is_overdue(std::chrono::seconds timeout);
  void create_job();
  [[nodiscard]] std::string describe_failure(const std::string& what,
                                             const std::string& fallback) const;
  [[nodiscard]] std::string target_version() const;

  Rollout& rollout_;
  Node& node_;
  const Observation& seen_;
  RolloutClient& client_ = rollout_.client;
  const RolloutSpec& spec_ = rollout_.spec;
  NodeWriter writer_{client_, node_};
  Progress progress_ = progress_of(node_).value_or(Progress{rollout_.config.meta.uid});
};

/// Also true for an installer that has outlived its timeout, as a firmware's may.
bool runs_installer(RolloutClient& client, const Node& node);

}  // namespace polydra::controller
