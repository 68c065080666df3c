#include "core/claims/prepare/unusable_sets.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "core/claims/prepare/joined_requests.hpp"

namespace polydra::core {
namespace {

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
  for (const auto& [device, present, health, replaced] : snapshot.devices) {
    if (std::ranges::count(taken, device.name) > 0) continue;
    if (snapshot.is_excluded(device)) {
      reasons.push_back(fmt::format("device {} is in this node's exclude setting", device.name));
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
