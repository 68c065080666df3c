// What the repair job does next, as functions over values.
#pragma once

#include "controller/maintenance/pools.hpp"
#include "controller/maintenance/repair_record.hpp"
#include "controller/maintenance/settings.hpp"

namespace polydra::controller::maintenance {

/// The devices of the pool that may need a record and have none: unhealthy chips, and devices with
/// an automatic cordon. A board or tray stands in for its chips if they have all failed.
std::vector<const DeviceState*> devices_without_record(const Pool& pool,
                                                       const std::vector<Repair>& repairs);

struct RepairFacts {
  std::time_t now = 0;
  /// Null if the driver has no slices on the node.
  const Pool* pool = nullptr;
  /// To the repair's request.
  std::optional<MaintenanceAnswer> answer{};
  /// A person's cordon or uncordon for the device is on its way to the agent.
  bool person_asks = false;
  bool has_free_slot = false;
  /// What is left after a round of evictions, in words. Nothing if there has been no round.
  std::optional<std::vector<std::string>> holders{};
  bool in_rollout = false;
  /// How many devices of the cluster need a person.
  std::int64_t failed = 0;
};

struct RepairStep {
  Repair next;
  /// It has no id yet.
  std::optional<MaintenanceRequest> request{};
  /// The reason and the message of an Event on the Node; empty for none.
  std::string event{};
  std::string message{};
  /// The device's holders are to be evicted, and the decision made again with those that are left.
  bool evicts = false;
  /// The repair has yet to start, for lack of a slot or because the fault is too recent.
  bool is_waiting = false;
  /// When time alone changes the decision; 0 if it never does.
  std::time_t due = 0;
};

RepairStep next_step(const Repair& repair, const RepairFacts& facts,
                     const RepairSettings& settings);

}  // namespace polydra::controller::maintenance
