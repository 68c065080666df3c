// What a node needs, and whether it may have it now.
#pragma once

#include "controller/rollouts/progress.hpp"
#include "controller/rollouts/versions.hpp"

namespace polydra::controller {

struct Observation {
  Reported reported{};
  /// The node and its agent have been ready, and have said the same, for the settle time.
  bool settled = false;
};

struct Assessment {
  enum class State { up_to_date, outdated, unreported, host_managed };
  State state = State::up_to_date;
  /// The first that is not in order.
  Part part = Part::driver;
  /// A reboot has taken away the driver that was installed. Putting it back needs no approval.
  bool lost = false;
  /// The version that is wanted has worked on this very node, so no halt keeps it from it.
  bool proven = false;
  /// The node reports no driver, and so serves no one as it is.
  bool driverless = false;
};

Assessment assess(const RolloutSpec& spec, const Node& node, const Observation& seen);

[[nodiscard]] bool is_unavailable(const Node& node);

/// Leaving aside limits, pauses and halts.
bool wants_start(const RolloutSpec& spec, const Node& node, const Assessment& assessment);

/// Counts a config's nodes against its two limits.
class Budget {
 public:
  explicit Budget(const UpgradePolicy& policy) : policy_(policy) {}

  /// Once for each of the config's nodes.
  void count(const Node& node, bool runs_installer);
  /// For a node that is about to start or to be tried again. False if the limits forbid that.
  bool take(const Node& node, const Assessment& assessment = {});

 private:
  const UpgradePolicy& policy_;
  std::int64_t nodes_ = 0;
  std::int64_t working_ = 0;
  std::int64_t unavailable_ = 0;
};

}  // namespace polydra::controller
