// What a claim asks of one driver, decided from values alone.
#pragma once

#include "core/claims/store/record.hpp"
#include "core/devices/inventory/snapshot.hpp"
#include "core/model/description.hpp"

namespace polydra::core {

struct PlanInputs {
  const std::string& driver;
  const std::string& node_name;
  const Snapshot& snapshot;
  const Description& backend;
};

/// The claim's devices of this driver, with their hardware ids and parameters. Throws at a device
/// that is not this node's, at a wrong parameter, and at a request that counts one device twice.
Record plan_record(const Claim& claim, const PlanInputs& view);

/// Stands in for a ResourceClaim in the modes that have none. The same devices give the same UID.
Claim own_claim(Mode mode, std::vector<std::string> devices, const std::string& driver,
                const std::string& node_name);

/// Throws unless a new claim may have these devices: none excluded, no all-or-nothing group split.
void require_offered(const Record& record, const Snapshot& snapshot);

/// The first of the record's devices that is not there, or whose name now stands for another.
std::optional<std::string> missing_device(const Record& record, const Snapshot& snapshot);

/// The counters that the record's devices consume, and who else would.
CounterUses counters_of(const Record& record, const Snapshot& snapshot);

/// How many shares may be held of each device of which the record wants some, if there is a limit.
Amounts share_limits_of(const Record& record, const Snapshot& snapshot);

/// Whether the claim is allocated just the record's devices of this driver and node.
bool is_allocated_as(const Claim& claim, const Record& record, const std::string& driver,
                     const std::string& node_name);

/// Fills in, from the inventory, what a record that knows a device only by name lacks.
Record with_hardware(Record record, const Snapshot& snapshot);

/// Negative for hardware ids that cannot be used together.
using SetScore = std::function<std::int64_t(const std::vector<std::string>&)>;

/// The refusal of a claim, with the cause and the fix if Kubernetes' way of allocating is at fault.
std::string explain_refusal(const std::string& refusal, const Record& record,
                            const Snapshot& snapshot, const SetScore& score);

}  // namespace polydra::core
