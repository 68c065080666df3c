#include "core/claims/store/kubelet_state.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/json.hpp"
#include "core/base/names.hpp"
#include "core/claims/cdi/claim_specs.hpp"

namespace polydra::core {
namespace {

HeldDevice to_device(const Json& json, const std::string& uid) {
  HeldDevice device{text_of(json, "DeviceName")};
  for (const auto& id : texts_of(json, "CDIDeviceIDs")) {
    const auto ours = device_from_cdi_name(id.substr(id.find('=') + 1), uid);
    if (ours && ours->name == device.name) device = *ours;
  }
  for (const auto& request : texts_of(json, "RequestNames")) device.request = request;
  return device;
}

KubeletClaim to_claim(const Json& json, const std::string& driver) {
  KubeletClaim claim{
      {text_of(json, "ClaimUID"), text_of(json, "Namespace"), text_of(json, "ClaimName")}};
  for (const auto& entry : items_of(member(member(json, "DriverState"), driver), "Devices")) {
    auto device = to_device(entry, claim.ref.uid);
    for (auto& id : texts_of(entry, "CDIDeviceIDs")) claim.cdi_ids.insert(std::move(id));
    // Some kubelets list a device again for each repeated prepare.
    if (is_dns_label(device.name) &&
        std::count(claim.devices.begin(), claim.devices.end(), device) == 0) {
      claim.devices.push_back(std::move(device));
    }
  }
  return claim;
}

}  // namespace

std::optional<KubeletClaims> parse_kubelet_state(std::string_view content,
                                                 const std::string& driver) {
  Json data;
  try {
    data = parse_json(text_of(parse_json(content, "the checkpoint"), "Data"), "its data");
  } catch (const Error&) {
    return std::nullopt;
  }
  const auto& list = member(data, "ClaimInfoStateList");
  if (!data.contains("ClaimInfoStateList") || !(list.is_null() || list.is_array())) {
    return std::nullopt;
  }
  KubeletClaims claims;
  for (const auto& entry : list) {
    auto claim = to_claim(entry, driver);
    if (!is_holder_id(claim.ref.uid)) return std::nullopt;
    claims[claim.ref.uid] = claim;
  }
  return claims;
}

std::optional<KubeletClaims> read_kubelet_state(const fs::path& kubelet_dir,
                                                const std::string& driver) {
  try {
    return parse_kubelet_state(read_required_file(kubelet_state_file(kubelet_dir), 64 * mib),
                               driver);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace polydra::core
