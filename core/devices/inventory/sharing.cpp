#include "core/devices/inventory/sharing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/base/text.hpp"
#include "core/model/replicas.hpp"

namespace polydra::core {
namespace {

/// Rounds down to a step, so that all shares fit into the capacity together.
std::int64_t equal_share(const RequestPolicy& policy, std::int64_t capacity, std::int64_t shares) {
  const auto amount = std::min(capacity / shares, policy.max > 0 ? policy.max : capacity);
  if (amount <= policy.min || policy.min < 0) return policy.min;
  return policy.step > 0 ? amount - (amount - policy.min) % policy.step : amount;
}

/// These are the API server's rules. Returns null if the policy keeps them.
const char* broken_rule(const RequestPolicy& policy, std::int64_t capacity) {
  const auto most = policy.max == 0 ? capacity : policy.max;
  if (policy.min < 0 || policy.step < 0 || most > capacity)
    return "min, max and step must be from 0 to the capacity";
  if (policy.default_amount < policy.min || policy.default_amount > most)
    return "the default must be from min to max";
  if (policy.step == 0) return nullptr;
  if (policy.step > capacity - policy.min) return "min plus step must not exceed the capacity";
  const auto is_on_a_step = [&](std::int64_t amount) {
    return (amount - policy.min) % policy.step == 0;
  };
  if (is_on_a_step(policy.default_amount) && (policy.max == 0 || is_on_a_step(policy.max)))
    return nullptr;
  return "the default and max must be a whole number of steps from min";
}

}  // namespace

void apply_shares(Device& device, std::int64_t shares, std::vector<std::string>& problems) {
  if (shares > 0 && (device.shareable || device.may_share)) {
    device.may_share = true;
    device.shareable = shares > 1;
    device.shares = device.shareable ? shares : 0;
  }
  for (auto [name, policy] : std::exchange(device.policies, {})) {
    const auto capacity = device.capacities.find(name);
    const char* rule = "the device has no such capacity";
    if (capacity != device.capacities.end()) {
      if (std::exchange(policy.equal_share, false) && (device.shares > 0 || !device.shareable))
        policy.default_amount =
            equal_share(policy, capacity->second, std::max<std::int64_t>(device.shares, 1));
      rule = broken_rule(policy, capacity->second);
    }
    if (rule != nullptr) {
      problems.push_back(fmt::format("device {}: the request policy of {} is left out: {}",
                                     quote(device.hardware_id), quote(name), rule));
    } else if (device.shareable) {
      device.policies[name] = policy;
    }
  }
  if (device.shares == 0) return;
  for (const auto& [name, capacity] : device.capacities)
    device.policies.try_emplace(name, RequestPolicy{capacity / device.shares});
  device.capacities[shares_capacity] = device.shares;
  device.policies[shares_capacity] = {1, 1, device.shares, 1};
}

std::optional<std::string> shares_without_effect(const Scan& valid, std::int64_t shares) {
  if (shares < 2 || valid.devices.empty() || std::ranges::any_of(valid.devices, &Device::shareable))
    return std::nullopt;
  return fmt::format("shares is {}, but none of its devices can be shared; remove the setting",
                     shares);
}

}  // namespace polydra::core
