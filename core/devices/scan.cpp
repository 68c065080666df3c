#include "core/devices/scan.hpp"

#include <algorithm>

#include "core/base/locks.hpp"
#include "core/base/text.hpp"
#include "core/devices/inventory/validation.hpp"

namespace polydra::core {
namespace {

// Health must be reported even when the state directory is unusable; claims report that themselves.
template <class Read>
auto or_nothing(const Read& read) -> decltype(read()) {
  try {
    return read();
  } catch (const Error&) {
    return {};
  }
}

bool exclusion_breaks_set(Backend& backend, const Scan& scan, const Snapshot& before) {
  if (before.excluded.empty() || !backend.offers("affinity")) return false;
  std::vector<std::string> rest;
  bool excludes = false;
  for (const auto& device : scan.devices) {
    if (device.secondary) continue;
    // A new device has only the name that it prefers, which is usually the one that it gets.
    const auto known = std::ranges::find(before.devices, device.hardware_id,
                                         [](const auto& one) { return one.device.hardware_id; });
    if (before.is_excluded(known == before.devices.end() ? device : known->device)) {
      excludes = true;
    } else {
      rest.push_back(device.hardware_id);
    }
  }
  // An all-or-nothing group goes whole, and so leaves nothing to take by mistake.
  const auto is_indivisible = [](const Device& device) {
    return std::ranges::any_of(device.groups, [](const auto& group) { return group.second; });
  };
  return excludes && !rest.empty() && std::ranges::none_of(scan.devices, is_indivisible) &&
         or_nothing([&] { return backend.affinity(rest); }) < 0;
}

ScanResult validated_scan(Backend& backend, NodeLabels& labels, const fs::path& host_root,
                          std::int64_t shares) {
  const auto known = labels.get();
  auto result = backend.scan({known});
  // What a backend finds without labels may be wrong, and should not be published even briefly.
  if (const auto read = result.wants_node_labels && !known ? labels.want() : std::nullopt) {
    result = backend.scan({read});
  }
  result.scan = validated(std::move(result.scan), host_root, shares);
  // Of a scan that has failed, the only problems are needs that are not met.
  if (result.failure && !result.scan.problems.empty())
    *result.failure += "; " + join(result.scan.problems, "; ");
  return result;
}

}  // namespace

ScanOutcome scan_into_inventory(const DriverContext& context, Backend& backend, NodeLabels& labels,
                                std::int64_t shares, const HeldDevices& held_devices) {
  const auto look = [&] {
    return validated_scan(backend, labels, context.config.host_root, shares);
  };
  auto result = look();

  // A reset looks like a fault. So a fault counts only if a second scan shows it, taken while no
  // agent can be preparing or unpreparing that device.
  std::set<std::string> ignored;
  const bool may_reset =
      backend.offers("prepare") || backend.offers("unprepare") || backend.offers("reset");
  const auto suspects = may_reset && !result.failure ? context.inventory.worsened_by(result.scan)
                                                     : std::vector<Device>();
  if (auto lock = or_nothing([&] {
        return suspects.empty() ? std::nullopt
                                : std::optional(KeyLock(context.files.device_locks()));
      })) {
    std::set<std::string> quiet;
    for (const auto& device : suspects) {
      if (lock->try_add(device_keys(device.hardware_id, device.consumes)))
        quiet.insert(device.hardware_id);
    }
    if (!quiet.empty()) result = look();
    for (const auto& device : context.inventory.worsened_by(result.scan)) {
      if (!quiet.contains(device.hardware_id)) ignored.insert(device.hardware_id);
    }
  }
  ScanOutcome outcome{
      result.failure,           std::move(result.scan.problems), !result.scan.devices.empty(),
      !ignored.empty(),         std::move(result.degradations),  std::move(result.restart),
      std::move(result.awaited)};
  if (!result.failure) {
    const bool broken = exclusion_breaks_set(backend, result.scan, *context.inventory.snapshot());
    // Where the stored names are lost, only the records can give held devices their names back.
    const auto timeout = context.inventory.snapshot()->devices.empty() ? 5s : 1s;
    context.inventory.apply(std::move(result.scan), ignored,
                            or_nothing([&] { return held_devices(timeout); }), broken);
    for (auto& problem : context.inventory.snapshot()->exclusion_problems())
      outcome.problems.push_back(std::move(problem));
  }
  return outcome;
}

}  // namespace polydra::core
