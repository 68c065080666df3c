// What a node's backend reports, what the node needs, and whether it may have that now.
#pragma once

#include "controller/objects/dra.hpp"
#include "controller/rollouts/progress.hpp"
#include "controller/runtime/cache.hpp"

namespace polydra::controller {

/// The distinct versions among a node's devices. None if nothing is reported.
class Reported {
 public:
  void add(Part part, const std::string& version);

  [[nodiscard]] bool is_silent(Part part) const { return !versions_.contains(part); }
  /// Every device that reports one has that version.
  [[nodiscard]] bool is_at(Part part, const std::string& wanted) const;
  /// Joined by commas.
  [[nodiscard]] std::string text(Part part) const;

 private:
  std::map<Part, std::set<std::string>> versions_;
};

/// "2.9" is 2.9.0, and 19.6.0.1 is 19.6.0+1. A wanted version of three parts takes any fourth.
bool is_version(const std::string& reported, const std::string& wanted);

/// From ResourceSlices; for a node without any, as in device-plugin mode, from its feature labels.
class VersionIndex {
 public:
  VersionIndex(const RolloutSpec& spec, const Objects<DeviceSlice>& slices);

  [[nodiscard]] Reported of(const Node& node) const;

 private:
  std::string backend_;
  std::map<std::string, Reported> by_node_;
};

/// Tells how long each node has reported the same. It is in memory, so a new leader waits again.
class SettleTracker {
 public:
  /// Forgets the nodes that the last pass did not ask about.
  void begin_pass() { earlier_ = std::exchange(current_, {}); }
  /// Since when the node has been in this boot, with this driver.
  TimePoint unchanged_since(const Node& node, const Reported& reported, TimePoint now);

 private:
  /// The boot and the driver, and when they were first seen, by the node's UID.
  std::map<std::string, std::pair<std::string, TimePoint>> earlier_, current_;
};

struct Observation {
  Reported reported{};
  /// The node and its agent have been ready, and have said the same, for the settle time.
  bool settled = false;
};

struct Assessment {
  enum class State { up_to_date, outdated, unreported, host_managed, no_image };
  State state = State::up_to_date;
  /// The first part that is not up to date.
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

/// Whether the node would start now, if no limit, pause or halt stood in the way.
bool wants_start(const RolloutSpec& spec, const Node& node, const Assessment& assessment);

/// Counts a config's nodes against its two limits.
class Budget {
 public:
  explicit Budget(const UpgradePolicy& policy) : policy_(policy) {}

  /// Call this once for each of the config's nodes.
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
