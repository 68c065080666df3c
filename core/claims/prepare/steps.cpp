#include "core/claims/prepare/steps.hpp"

#include <algorithm>

#include "core/claims/cdi/spec.hpp"
#include "core/claims/prepare/joined_requests.hpp"
#include "core/claims/prepare/plan.hpp"

namespace polydra::core {
namespace {

ClaimDevices devices_of(const Record& record, const Snapshot& snapshot) {
  return {record.claim.uid, with_hardware(record, snapshot).devices, {}, mode_of(record.claim.uid)};
}

ClaimDevices exclusive_part(const ClaimContext& context, const Record& record) {
  auto held = devices_of(record, *context.inventory.snapshot());
  std::erase_if(held.devices, [](const HeldDevice& device) {
    return device.admin || device.hardware_id.empty();
  });
  for (auto& device : held.devices) device.parameters.erase(with_requests_key);
  return held;
}

bool has_foreign_specs(const Record& record) {
  return !record.devices.empty() && !record.devices[0].adopted_ids.empty();
}

// Of several shares that come or go together, the first to be prepared and the last to be
// unprepared must each be told that it is alone. So a released claim counts for another's
// unprepare, because its own is still to come, but not for a prepare. The caller holds the devices'
// lock.
void add_other_holders(const ClaimContext& context, ClaimDevices& own, MessageKind call) {
  const auto counts = [&](const Record& other) {
    if (other.phase == Phase::released) return call == MessageKind::unprepare;
    return !is_from_earlier_boot(other, context.ledger.boot_id()) &&
           (other.phase == Phase::prepared || context.specs.exists(other));
  };
  const auto is_alone = [](const HeldDevice& one) {
    return one.share_id.empty() && one.consumes.empty();
  };
  if (std::ranges::all_of(own.devices, is_alone)) return;
  std::set<std::string> names;
  std::set<std::string> sets;
  for (const auto& device : own.devices) {
    names.insert(device.name);
    for (const auto& use : device.consumes) sets.insert(counter_set(use.first));
  }
  const auto is_in_set = [&](const auto& use) { return sets.contains(counter_set(use.first)); };
  std::set<std::string> held;
  for (const auto& other : context.ledger.neighbours({{own.holder}, own.devices})) {
    if (!counts(other)) continue;
    for (const auto& device : with_hardware(other, *context.inventory.snapshot()).devices) {
      if (device.admin) continue;
      const bool is_same = names.contains(device.name);
      if (is_same) own.with_others.insert(device.name);
      if (is_same || std::ranges::any_of(device.consumes, is_in_set))
        held.insert(device.hardware_id);
    }
  }
  own.held = {held.begin(), held.end()};
}

// While this is held, no one else works on these devices, and a scan ignores their faults.
KeyLock lock_devices(const ClaimContext& context, const ClaimDevices& held,
                     const CallContext& call) {
  std::vector<std::string> keys;
  for (const auto& device : held.devices) {
    for (auto& key : device_keys(device.hardware_id, device.consumes))
      keys.push_back(std::move(key));
    // Making or removing one partition may change the mode of its whole chip.
    if (!device.on_demand) continue;
    for (const auto& use : device.consumes) keys.push_back("set:" + counter_set(use.first));
  }
  KeyLock lock(context.files.device_locks());
  if (lock.add(keys, call.deadline, call.stop)) return lock;
  throw Error("{}", context.stall_or(
                        "the backend is still at work on one of its devices for another claim"));
}

template <class Work>
auto attributed_to(const BackendApi& backend, std::string_view failed, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw Error("backend {} {}: {}", backend.name(), failed, error.what());
  }
}

}  // namespace

ClaimEdits edits_now(const ClaimContext& context, BackendApi& backend, const Record& record,
                     Stage stage) {
  const auto snapshot = context.inventory.snapshot();
  if (const auto missing = missing_device(record, *snapshot)) {
    throw Error("device {} has vanished from this node", *missing);
  }
  auto devices = devices_of(record, *snapshot);
  devices.unprepared = stage == Stage::before_prepare && backend.offers("prepare") &&
                       backend.description().abi_minor > 0;
  return attributed_to(backend, "cannot give these devices", [&] {
    auto edits = edits_by_part(devices, [&](const auto& part) { return backend.edits(part); });
    require_valid(edits);
    return edits;
  });
}

bool write_spec(const ClaimContext& context, const Record& record, ClaimEdits edits) {
  if (record.has_metadata && context.config.kubernetes.device_metadata)
    context.metadata.write(record, *context.inventory.snapshot(), edits);
  return context.specs.write(record, context.specs.render(record, edits));
}

std::optional<KeyLock> set_up(const ClaimContext& context, BackendApi& backend,
                              const Record& record, const CallContext& call) {
  auto held = exclusive_part(context, record);
  // Even with nothing to prepare, a container must not start in the middle of an operator's reset.
  if (held.devices.empty() || !(backend.offers("prepare") || backend.offers("reset")))
    return std::nullopt;
  auto lock = lock_devices(context, held, call);
  if (backend.offers("prepare")) {
    add_other_holders(context, held, MessageKind::prepare);
    attributed_to(backend, "failed to prepare", [&] { backend.prepare(held); });
  }
  return lock;
}

void release(const ClaimContext& context, const Record& record, const CallContext& call) {
  try {
    if (record.phase != Phase::released) context.ledger.mark_released(record.claim.uid);
  } catch (const Error&) {
    // A full disk must not stop the very thing that frees space on it.
  }
  context.specs.remove(record);
  context.metadata.remove(record);
  auto held = exclusive_part(context, record);
  // Cleaning up after a stale record would pull the device from under its real holder.
  const auto contested =
      context.ledger.contested(record, counters_of(record, *context.inventory.snapshot()));
  std::erase_if(held.devices, [&](const auto& device) { return contested.contains(device.name); });
  std::optional<KeyLock> lock;
  if (!held.devices.empty() && context.backend.cleans_up) {
    const auto backend = context.backend.wait(Clock::now(), call.stop);
    lock.emplace(lock_devices(context, held, call));
    add_other_holders(context, held, MessageKind::unprepare);
    attributed_to(*backend, "failed to clean up", [&] { backend->unprepare(held); });
  }
  if (has_foreign_specs(record)) {
    context.specs.remove_shared(record, context.ledger.select([](const Record& other) {
      return has_foreign_specs(other) && other.phase != Phase::released;
    }));
  }
  context.ledger.erase(record.claim.uid);
}

bool was_answered(const ClaimContext& context, const Record& record) {
  if (context.specs.exists(record)) return true;
  const auto kubelet = context.kubelet_claims();
  return kubelet && lists_devices(*kubelet, record.claim.uid);
}

Record complete(const ClaimContext& context, const BackendApi& backend, const Record& recovered,
                const Claim& claim) {
  auto record = plan_record(claim, {context.driver, context.config.node_name,
                                    *context.inventory.snapshot(), backend.description()});
  if (!is_allocated_as(claim, recovered, context.driver, context.config.node_name)) {
    throw Error("it is now allocated other devices than those that it still holds");
  }
  record.devices.at(0).adopted_ids = recovered.devices.at(0).adopted_ids;
  record.phase = recovered.phase;
  record.boot_id = recovered.boot_id;
  context.ledger.put(record);
  return record;
}

}  // namespace polydra::core
