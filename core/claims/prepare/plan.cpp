#include "core/claims/prepare/plan.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/names.hpp"
#include "core/base/text.hpp"
#include "core/claims/prepare/joined_requests.hpp"

namespace polydra::core {
namespace {

std::string main_request(const std::string& request) {
  return request.substr(0, request.find('/'));
}

bool applies_to(const OpaqueConfig& config, const AllocatedDevice& device) {
  return config.driver == device.driver &&
         (config.requests.empty() || std::ranges::any_of(config.requests, [&](const auto& name) {
            return name == device.request || name == main_request(device.request);
          }));
}

void apply(const OpaqueConfig& config, const std::vector<Option>& options, TextMap& into) {
  const auto* origin = config.from_class ? "the DeviceClass's config" : "the claim's config";
  if (!config.parameters) throw Error("{}: the parameters are not a JSON object", origin);
  for (auto [name, value] : *config.parameters) {
    if (name == "apiVersion" || name == "kind") continue;
    const auto* option = find_option(options, name);
    value.origin = origin;
    if (option == nullptr && (name == with_requests_parameter || name == with_requests_key)) {
      into[with_requests_key] = checked_value(value, OptionType::list, name);
      continue;
    }
    if (option == nullptr) {
      throw Error("{}: unknown parameter {}; {}", origin, quote(name),
                  options.empty() ? "this driver takes none"
                                  : "the nearest valid one is " + nearest(name, names_of(options)));
    }
    into[name] = checked_value(value, option->type, name);
  }
}

TextMap parameters_for(const AllocatedDevice& device, const Claim& claim,
                       const std::vector<Option>& options) {
  auto parameters = defaults_of(options);
  for (const bool from_class : {true, false}) {
    for (const auto& config : claim.configs) {
      if (config.from_class == from_class && applies_to(config, device)) {
        apply(config, options, parameters);
      }
    }
  }
  return parameters;
}

HeldDevice plan_device(const AllocatedDevice& allocated, const Claim& claim,
                       const PlanInputs& view) {
  if (allocated.pool != view.node_name) {
    throw Error("device {} is in the pool {}, and this node's pool is {}", quote(allocated.device),
                quote(allocated.pool), view.node_name);
  }
  const auto* known = view.snapshot.find(allocated.device);
  if (known == nullptr) {
    throw Error("unknown device {}: {} has no such device on {}", quote(allocated.device),
                view.driver, view.node_name);
  }
  const auto request = main_request(allocated.request);
  if (!is_dns_label(request)) throw Error("{} is not a request's name", quote(allocated.request));
  HeldDevice device{.name = allocated.device,
                    .hardware_id = known->device.hardware_id,
                    .request = request,
                    .admin = allocated.admin,
                    .parameters = parameters_for(allocated, claim, view.parameters),
                    .consumes = known->device.consumes};
  // Only the backend can say that a device may be shared.
  if (known->device.shareable) {
    device.share_id = allocated.share_id;
    device.share = allocated.share;
  }
  return device;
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

Record plan_record(const Claim& claim, const PlanInputs& view) {
  Record record{.claim = claim.ref, .pods = claim.pods};
  std::set<std::string> exclusive;
  for (const auto& allocated : claim.devices) {
    if (allocated.driver != view.driver) continue;
    const auto& device = record.devices.emplace_back(plan_device(allocated, claim, view));
    if (!device.admin && device.share_id.empty() && !exclusive.insert(device.name).second) {
      throw Error("device {} is allocated to it twice", device.name);
    }
  }
  return record;
}

Claim own_claim(Mode mode, std::vector<std::string> devices, const PlanInputs& view) {
  if (devices.empty()) throw Error("no device is asked for");
  std::ranges::sort(
      devices, [](const auto& a, const auto& b) { return ::strverscmp(a.c_str(), b.c_str()) < 0; });
  Claim claim{
      {fmt::format("{}{:016x}", mode == Mode::standalone ? standalone_prefix : device_plugin_prefix,
                   stable_hash(view.driver + "/" + join(devices, ",")))},
      true};
  for (auto& name : devices)
    claim.devices.push_back({"devices", view.driver, view.node_name, std::move(name)});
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

bool is_allocated_as(const Claim& claim, const Record& record, const std::string& driver,
                     const std::string& node_name) {
  std::set<std::string> allocated;
  std::set<std::string> held;
  for (const auto& device : claim.devices) {
    if (device.driver == driver && device.pool == node_name) allocated.insert(device.device);
  }
  for (const auto& device : record.devices) held.insert(device.name);
  return claim.ref.uid == record.claim.uid && allocated == held;
}

Record with_hardware(Record record, const Snapshot& snapshot) {
  for (auto& device : record.devices) {
    const auto* known = snapshot.find(device.name);
    if (known == nullptr || !device.hardware_id.empty()) continue;
    device.hardware_id = known->device.hardware_id;
    device.consumes = known->device.consumes;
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
