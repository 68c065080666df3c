#include "core/claims/prepare/plan.hpp"

#include <algorithm>
#include <cstring>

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
         (config.requests.empty() ||
          std::any_of(config.requests.begin(), config.requests.end(), [&](const auto& name) {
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
  std::sort(devices.begin(), devices.end(),
            [](const auto& a, const auto& b) { return ::strverscmp(a.c_str(), b.c_str()) < 0; });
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

}  // namespace polydra::core
