#include "core/claims/prepare/steps.hpp"

#include <algorithm>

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

OtherHolders other_holders(const ClaimContext& context, const Record& record) {
  return context.ledger.other_holders(record, counters_of(record, *context.inventory.snapshot()));
}

// While this is held, no one else works on these devices, and a scan ignores their faults.
KeyLock lock_devices(const ClaimContext& context, const ClaimDevices& held,
                     const CallContext& call) {
  std::vector<std::string> keys;
  for (const auto& device : held.devices) {
    for (auto& key : device_keys(device.hardware_id, device.consumes))
      keys.push_back(std::move(key));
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

constexpr std::string_view refuses = "cannot give these devices";

}  // namespace

ClaimEdits edits_now(const ClaimContext& context, BackendApi& backend, const Record& record) {
  const auto snapshot = context.inventory.snapshot();
  if (const auto missing = missing_device(record, *snapshot)) {
    throw Error("device {} has vanished from this node", *missing);
  }
  return edits_by_part(devices_of(record, *snapshot), [&](const ClaimDevices& part) {
    return attributed_to(backend, refuses, [&] { return backend.edits(part); });
  });
}

TextMap specs_from(const ClaimContext& context, const BackendApi& backend, const Record& record,
                   const ClaimEdits& edits) {
  return attributed_to(backend, refuses, [&] { return context.specs.render(record, edits); });
}

RenderedSpecs render_now(const ClaimContext& context, BackendApi& backend, const Record& record) {
  auto edits = edits_now(context, backend, record);
  auto specs = specs_from(context, backend, record, edits);
  return {std::move(edits), std::move(specs)};
}

bool set_up(const ClaimContext& context, BackendApi& backend, const Record& record,
            const CallContext& call) {
  auto held = exclusive_part(context, record);
  if (held.devices.empty() || !backend.offers("prepare")) return false;
  const auto lock = lock_devices(context, held, call);
  const auto is_share = [](const HeldDevice& device) { return !device.share_id.empty(); };
  if (std::ranges::any_of(held.devices, is_share)) {
    held.with_others = other_holders(context, record).sharing;
  }
  attributed_to(backend, "failed to prepare", [&] { backend.prepare(held); });
  return true;
}

void release(const ClaimContext& context, const Record& record, const CallContext& call) {
  try {
    if (record.phase != Phase::released) context.ledger.mark_released(record.claim.uid);
  } catch (const Error&) {
    // A full disk must not stop the very thing that frees space on it.
  }
  context.specs.remove(record);
  auto held = exclusive_part(context, record);
  // Cleaning up after a stale record would pull the device from under its real holder.
  const auto others = other_holders(context, record);
  std::erase_if(held.devices,
                [&](const auto& device) { return others.contested.contains(device.name); });
  held.with_others = others.sharing;
  if (!held.devices.empty() && context.backend.cleans_up) {
    const auto backend = context.backend.wait(Clock::now(), call.stop);
    const auto lock = lock_devices(context, held, call);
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
  auto record =
      plan_record(claim, {context.driver, context.config.node_name, *context.inventory.snapshot(),
                          backend.description().parameters});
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
