#include "core/cli/conformance/trial_claims.hpp"

#include "core/base/text.hpp"

namespace polydra::core {
namespace {

constexpr std::size_t most_tried_alone = 128;

void add_dra_claims(std::vector<TrialClaim>& claims, const std::vector<Device>& primary,
                    const Description& description) {
  if (primary.empty()) return;
  auto admin = devices_of(primary, description, Mode::dra);
  for (auto& device : admin.devices) device.admin = true;
  claims.push_back({"admin access", admin});
  if (primary.size() > 1) {
    auto divided = devices_of({primary[0], primary[1]}, description, Mode::dra);
    divided.devices[1].request = "other";
    claims.push_back({"two requests", divided});
  }
  for (const auto& device : primary) {
    if (!device.shareable) continue;
    auto shared = devices_of({device}, description, Mode::dra);
    shared.devices[0].share_id = "00000000-0000-4000-8000-000000000002";
    for (const auto& [name, amount] : device.capacities) {
      shared.devices[0].share[name] = std::to_string(amount);
    }
    claims.push_back({"a share of " + device.name, shared});
    return;
  }
}

}  // namespace

ClaimDevices devices_of(const std::vector<Device>& devices, const Description& description,
                        Mode mode) {
  ClaimDevices holding{.holder = "00000000-0000-4000-8000-000000000001", .mode = mode};
  for (const auto& device : devices) {
    holding.devices.push_back({.name = device.name,
                               .hardware_id = device.hardware_id,
                               .request = "devices",
                               .parameters = defaults_of(description.parameters)});
  }
  return holding;
}

std::vector<TrialClaim> trial_claims(const std::vector<Device>& devices,
                                     const Description& description, Mode mode) {
  std::vector<TrialClaim> claims;
  std::vector<Device> primary;
  std::map<std::string, std::vector<Device>> groups;
  const auto stride = devices.size() / most_tried_alone + 1;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    const auto& device = devices[i];
    if (i % stride == 0) claims.push_back({device.name, devices_of({device}, description, mode)});
    if (!device.secondary) primary.push_back(device);
    for (const auto& group : device.groups) groups[group.first].push_back(device);
  }
  for (const auto& [name, members] : groups) {
    claims.push_back({"the group " + quote(name), devices_of(members, description, mode)});
  }
  if (primary.size() > 1) claims.push_back({"all", devices_of(primary, description, mode)});
  if (mode == Mode::dra) add_dra_claims(claims, primary, description);
  return claims;
}

}  // namespace polydra::core
