#include "core/claims/prepare/plan.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/names.hpp"
#include "core/base/text.hpp"
#include "core/claims/prepare/joined_requests.hpp"
#include "core/claims/prepare/parameters.hpp"
#include "core/model/replicas.hpp"

namespace polydra::core {
namespace {

/// Gives the device what its replicas stand for, which is what a request that names no amount gets.
void take_replica(HeldDevice& held, const std::string& replica, const Device& device) {
  held.replicas.push_back(replica);
  held.share_id = held.replicas.front();
  const auto count = static_cast<std::int64_t>(held.replicas.size());
  for (const auto& [name, policy] : device.policies) {
    const auto capacity = device.capacities.at(name);
    const bool is_all = policy.default_amount > capacity / count;
    held.share[name] = std::to_string(is_all ? capacity : policy.default_amount * count);
  }
}

HeldDevice plan_device(const AllocatedDevice& allocated, const Claim& claim,
                       const PlanInputs& view) {
  if (allocated.pool != view.node_name) {
    throw Error("device {} is in the pool {}, and this node's pool is {}", quote(allocated.device),
                quote(allocated.pool), view.node_name);
  }
  const auto* known = view.snapshot.find_offered(allocated.device);
  if (known == nullptr) {
    throw Error("unknown device {}: {} has no such device on {}", quote(allocated.device),
                view.driver, view.node_name);
  }
  const auto request = main_request(allocated.request);
  if (!is_dns_label(request)) throw Error("{} is not a request's name", quote(allocated.request));
  const auto& device = known->device;
  HeldDevice held{.name = device.name,
                  .hardware_id = device.hardware_id,
                  .request = request,
                  .admin = allocated.admin,
                  .parameters = parameters_for(allocated, device, claim.configs, view.backend),
                  .consumes = device.consumes,
                  .subrequest = between(allocated.request, request + "/", "").value_or(""),
                  .on_demand = device.on_demand};
  if (allocated.device != device.name) {
    take_replica(held, allocated.device, device);
  } else if (device.shareable || device.may_share) {  // Only the backend can allow sharing.
    held.share_id = allocated.share_id;
    held.share = allocated.share;
  }
  return held;
}

[[noreturn]] void refuse_double_count(const HeldDevice& first, const HeldDevice& second,
                                      Mode mode) {
  if (mode == Mode::device_plugin) {
    throw Error(
        "{} and {} are replicas of the one device {}, and the node has no other device with a free "
        "share; ask for fewer, or wait until another pod has ended",
        first.share_id, second.share_id, first.name);
  }
  throw Error(
      "request {} asks for several devices, but was allocated two shares of the one device {}. "
      "Delete the pod, and {} the constraint {}: {}",
      quote(first.request), first.name,
      is_from_limits(first.request) ? "ask through a ResourceClaim with" : "give its claim",
      first.replicas.empty() ? "distinctAttribute" : "matchAttribute",
      first.replicas.empty() ? device_attribute : replica_attribute);
}

// A backend's devices that are always shareable may be given twice, as they could be in ABI 1.0.
void require_distinct_devices(const Record& record, const Snapshot& snapshot) {
  // Requests that are joined count as one.
  for (const auto& part : parts_of({record.claim.uid, record.devices})) {
    std::map<std::pair<std::string, std::string>, const HeldDevice*> seen;
    for (const auto& held : part.holding.devices) {
      if (!snapshot.find(held.name)->device.may_share) continue;
      const auto [first, is_new] = seen.try_emplace({held.request, held.name}, &held);
      if (!is_new) refuse_double_count(*first->second, held, mode_of(record.claim.uid));
    }
  }
}

bool is_allocation_of(const AllocatedDevice& allocated, const HeldDevice& held, Origin origin) {
  // Only a record that was made from the claim knows its share.
  if (origin != Origin::claim || held.share_id.empty())
    return stands_for(allocated.device, held.name);
  if (!held.replicas.empty()) return std::ranges::count(held.replicas, allocated.device) > 0;
  return allocated.device == held.name && allocated.share_id == held.share_id;
}

struct RequestDevices {
  std::vector<std::string> names{};
  std::vector<std::string> hardware_ids{};
};

std::map<std::string, RequestDevices> devices_by_request(const Record& record) {
  std::map<std::string, RequestDevices> requests;
  for (const auto& part : parts_of({record.claim.uid, record.devices})) {
    for (const auto& device : part.holding.devices) {
      if (device.admin) continue;
      requests[device.request].names.push_back(device.name);
      requests[device.request].hardware_ids.push_back(device.hardware_id);
    }
  }
  return requests;
}

/// What keeps each of the node's other devices out of service; nothing if one is in service.
std::vector<std::string> absences(const std::vector<std::string>& taken, const Snapshot& snapshot) {
  std::vector<std::string> reasons;
  for (const auto& [device, present, health, replaced, since] : snapshot.devices) {
    if (std::ranges::count(taken, device.name) > 0) continue;
    if (snapshot.is_excluded(device)) {
      reasons.push_back(fmt::format("device {} is in this node's exclude setting", device.name));
    } else if (snapshot.cordon_of(device) != nullptr) {
      reasons.push_back(fmt::format("device {} is cordoned", device.name));
    } else if (health.health != Health::healthy) {
      reasons.push_back(fmt::format("device {} is {} ({})", device.name, to_string(health.health),
                                    printable(health.reason, 200)));
    } else {
      return {};
    }
  }
  return reasons;
}

}  // namespace

Record plan_record(const Claim& claim, const PlanInputs& view) {
  Record record{.claim = claim.ref,
                .pods = claim.pods,
                .has_metadata = mode_of(claim.ref.uid) == Mode::dra,
                .pod_claim_name = claim.pod_claim_name};
  std::set<std::string> exclusive;
  for (const auto& allocated : claim.devices) {
    if (allocated.driver != view.driver) continue;
    auto held = plan_device(allocated, claim, view);
    if (!held.admin && held.share_id.empty() && !exclusive.insert(held.name).second) {
      throw Error("device {} is allocated to it twice", held.name);
    }
    const auto& device = view.snapshot.find(held.name)->device;
    const auto earlier = std::ranges::find_if(record.devices, [&](const HeldDevice& other) {
      return !held.replicas.empty() && other.name == held.name && other.request == held.request;
    });
    if (earlier != record.devices.end() && claim.requests_for_all.contains(allocated.request)) {
      take_replica(*earlier, allocated.device, device);
    } else {
      record.devices.push_back(std::move(held));
    }
  }
  require_distinct_devices(record, view.snapshot);
  return record;
}

Claim own_claim(Mode mode, std::vector<std::string> devices, const std::string& driver,
                const std::string& node_name) {
  if (devices.empty()) throw Error("no device is asked for");
  std::ranges::sort(devices, is_before_by_number);
  Claim claim{{own_holder_id(mode, driver, devices)}, true};
  for (auto& name : devices)
    claim.devices.push_back({"devices", driver, node_name, std::move(name)});
  return claim;
}

void require_offered(const Record& record, const Snapshot& snapshot) {
  std::vector<std::string> taken;
  for (const auto& held : record.devices) {
    // Such a device is published with a taint, which a monitor of all devices has to tolerate.
    const bool monitored = held.admin && snapshot.exclusion_breaks_set;
    if (!monitored && snapshot.is_excluded(snapshot.find(held.name)->device)) {
      throw Error("device {} is in this node's exclude setting", held.name);
    }
    if (!held.admin) taken.push_back(held.name);
  }
  if (const auto group = snapshot.split_group(taken)) {
    throw Error("the group {} is all or nothing, so the claim must take all of {}",
                quote(group->name), join(group->members));
  }
}

std::optional<std::string> missing_device(const Record& record, const Snapshot& snapshot) {
  for (const auto& device : record.devices) {
    const auto* known = snapshot.find(device.name);
    if (known == nullptr || !known->present ||
        (!device.hardware_id.empty() && known->device.hardware_id != device.hardware_id)) {
      return device.name;
    }
  }
  return std::nullopt;
}

CounterUses counters_of(const Record& record, const Snapshot& snapshot) {
  std::set<std::string> keys;
  for (const auto& device : record.devices) {
    for (const auto& consumed : device.consumes) keys.insert(consumed.first);
  }
  return snapshot.uses_of(keys);
}

Amounts share_limits_of(const Record& record, const Snapshot& snapshot) {
  Amounts limits;
  for (const auto& held : record.devices) {
    if (held.admin || held.share_id.empty()) continue;
    const auto& device = snapshot.find(held.name)->device;
    // A share may have been allocated just before the setting was removed.
    if (device.shares > 0 || !device.shareable)
      limits[held.name] = std::max<std::int64_t>(device.shares, 1);
  }
  return limits;
}

bool is_allocated_as(const Claim& claim, const Record& record, const std::string& driver,
                     const std::string& node_name) {
  std::set<const HeldDevice*> matched;
  for (const auto& allocated : claim.devices) {
    if (allocated.driver != driver || allocated.pool != node_name) continue;
    bool is_held = false;
    for (const auto& held : record.devices) {
      if (!is_allocation_of(allocated, held, record.origin)) continue;
      matched.insert(&held);
      is_held = true;
    }
    if (!is_held) return false;
  }
  return claim.ref.uid == record.claim.uid && matched.size() == record.devices.size();
}

Record with_hardware(Record record, const Snapshot& snapshot) {
  for (auto& device : record.devices) {
    const auto* known = snapshot.find(device.name);
    if (known == nullptr || !device.hardware_id.empty()) continue;
    device.hardware_id = known->device.hardware_id;
    device.consumes = known->device.consumes;
    device.on_demand = known->device.on_demand;
  }
  return record;
}

std::string explain_refusal(const std::string& refusal, const Record& record,
                            const Snapshot& snapshot, const SetScore& score) {
  for (const auto& [request, devices] : devices_by_request(record)) {
    if (score(devices.hardware_ids) >= 0) continue;
    if (is_from_limits(request)) {
      return refusal +
             ". The scheduler picks the devices for a limit without regard to which work together, "
             "and only Kubernetes can change that. Delete the pod, and ask through a "
             "ResourceClaim with a constraint, or install Polydra's controller, which does so";
    }
    const auto missing = absences(devices.names, snapshot);
    if (missing.empty()) continue;
    return fmt::format(
        "request {} has every device that this node offers ({}), but they cannot be used together "
        "while {}. Only Kubernetes can keep a request with allocationMode: All waiting, and it "
        "does so only where device taints are on. Delete the pod, and ask for count: {} instead",
        quote(request), join(devices.names), join(missing, " and "), snapshot.devices.size());
  }
  return refusal;
}

}  // namespace polydra::core
