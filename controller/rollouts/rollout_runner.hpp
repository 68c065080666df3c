#pragma once

#include "controller/configs/coverage.hpp"
#include "controller/configs/settings.hpp"
#include "controller/rollouts/node_rollout.hpp"
#include "controller/rollouts/observer.hpp"

namespace polydra::controller {

/// The job that installs the drivers and firmware that AcceleratorConfigs declare.
class RolloutRunner {
 public:
  RolloutRunner(const Context& context, const ConfigSettings& settings);
  ~RolloutRunner() { loop_.stop(); }

 private:
  /// One of a config's nodes.
  struct Member {
    Node node;
    Observation seen;
  };

  /// What holds for all configs in a pass.
  struct World {
    Objects<Node> nodes;
    Objects<DeviceSlice> slices;
    TextMap collisions{};
    /// The nodes with a slot that some config has answered for.
    std::set<std::string> owned{};
    std::map<TextMap, double> counts{};
  };

  void pass();
  void read_slots(Objects<Node>& nodes);
  void run(const AcceleratorConfig& config, World& world);
  std::vector<Member> gather(const AcceleratorConfig& config, const RolloutSpec& spec,
                             World& world);
  void count(Rollout& rollout, const std::vector<Member>& members, const World& world) const;
  void advance(Rollout& rollout, std::vector<Member>& members);
  void start(Rollout& rollout, std::vector<Member>& members);
  void tidy(const Rollout& rollout, Member& member);
  void report(const AcceleratorConfig& config, Json status);

  const Context& context_;
  const Json defaults_;
  /// The job `configs` runs too, and says whether each spec is valid.
  const bool awaits_verdicts_;
  /// Whether any config has a rollout. Nothing else depends on slices.
  std::atomic<bool> reads_slices_ = true;
  Reconciler loop_{context_, "rollouts"};
  const Cache<AcceleratorConfig>& configs_ = loop_.follow<AcceleratorConfig>();
  const Cache<AgentSet>& sets_ = loop_.follow<AgentSet>();
  const Cache<DeviceSlice>& slices_ = loop_.follow<DeviceSlice>(&reads_slices_);
  const Cache<Node>& nodes_ = loop_.follow<Node>();
  const RolloutTools tools_{context_, loop_, loop_.follow<InstallerJob>(), Clock::now()};
  Observer observer_{loop_};
  /// Whether the nodes with a slot have been read fresh in this pass.
  bool slots_are_fresh_ = false;
  bool wants_fresh_slots_ = false;
};

}  // namespace polydra::controller
