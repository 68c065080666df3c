// Converts between the ABI and the model. Each sink collects what a backend gives it into a model
// value, and survives misuse.
#pragma once

#include <polydra/backend.h>

#include <algorithm>
#include <cstring>
#include <string>

#include "core/model/claim_devices.hpp"
#include "core/model/description.hpp"

namespace polydra::core {

inline std::string owned(const char* text) { return text != nullptr ? text : ""; }

/// A full-size copy, in which whatever the backend's version of the struct lacks is zero.
template <class Sized>
Sized full_size(const Sized* given) {
  Sized copy{};
  if (given != nullptr) {
    std::memcpy(&copy, given, std::min<std::size_t>(given->struct_size, sizeof copy));
  }
  return copy;
}

/// Where ABI 1.0's version of a struct that the host fills ends.
template <class Sized>
inline constexpr std::size_t size_in_abi_1_0 = sizeof(Sized);
template <>
inline constexpr auto size_in_abi_1_0<dra_host> = offsetof(dra_host, abi_minor);
template <>
inline constexpr auto size_in_abi_1_0<dra_description_sink> = offsetof(dra_description_sink,
                                                                       config_kind);
template <>
inline constexpr auto size_in_abi_1_0<dra_device_sink> = offsetof(dra_device_sink, request_policy);
template <>
inline constexpr auto size_in_abi_1_0<dra_health_sink> = offsetof(dra_health_sink, notice);
template <>
inline constexpr auto size_in_abi_1_0<dra_claim> = offsetof(dra_claim, held);
template <>
inline constexpr auto size_in_abi_1_0<dra_edit_sink> = offsetof(dra_edit_sink, group);
template <>
inline constexpr auto size_in_abi_1_0<dra_adoption_sink> = offsetof(dra_adoption_sink, share);

template <class Sized>
inline constexpr std::size_t size_in_abi_1_1 = sizeof(Sized);
template <>
inline constexpr auto size_in_abi_1_1<dra_device_sink> = offsetof(dra_device_sink,
                                                                  await_pci_vendor);

/// The struct as a host of that minor version would fill it. After a package upgrade, this program
/// serves an agent that still runs the older release, and must not promise more than that can do.
template <class Sized>
Sized as_of_abi(std::uint32_t minor, Sized whole) {
  if (minor == 0) whole.struct_size = size_in_abi_1_0<Sized>;
  if (minor == 1) whole.struct_size = size_in_abi_1_1<Sized>;
  return full_size(&whole);
}

template <class Owner, class Table>
Owner& owner_of(const Table* table) {
  return *static_cast<Owner*>(table->context);
}

dra_description_sink sink_into(Description& description);
dra_health_sink health_sink_into(Scan& scan);
dra_adoption_sink sink_into(std::vector<ClaimDevices>& holdings);
dra_reading_sink sink_into(std::vector<Reading>& readings);
dra_label_sink sink_into(TextMap& labels);
dra_finding_sink sink_into(std::vector<Diagnosis>& findings);

struct DeviceCollector {
  Scan scan{};
  /// Takes whatever is added when no device has been started, or one too many.
  Device discarded{};
  std::size_t started = 0;
  std::set<std::uint16_t> awaited_vendors{};
};
dra_device_sink sink_into(DeviceCollector& collector);

struct EditCollector {
  /// Has an entry for each of the claim's devices and requests before the backend is called.
  ClaimEdits edits{};
  Edits* current = nullptr;
  Edits discarded{};
  std::string misuse{};
};
dra_edit_sink sink_into(EditCollector& collector);

/// Presents a claim's devices as the ABI's dra_claim, which points into them.
class ClaimView {
 public:
  ClaimView(const ClaimDevices& holding, std::uint32_t abi_minor) {
    for (const auto& device : holding.devices) {
      const auto flags =
          (device.admin ? DRA_CLAIMED_ADMIN : 0) |
          (holding.with_others.contains(device.name) ? DRA_CLAIMED_OTHERS_HOLD : 0) |
          (holding.unprepared && !device.admin && abi_minor > 0 ? DRA_CLAIMED_UNPREPARED : 0);
      devices_.push_back({sizeof(dra_claimed_device), flags, device.hardware_id.c_str(),
                          device.name.c_str(), device.request.c_str(), device.share_id.c_str(),
                          pairs(device.parameters), device.parameters.size(), pairs(device.share),
                          device.share.size()});
    }
    for (const auto& device : devices_) pointers_.push_back(&device);
    for (const auto& id : holding.held) held_.push_back(id.c_str());
    claim_ = as_of_abi(abi_minor, dra_claim{sizeof claim_, static_cast<std::int32_t>(holding.mode),
                                            holding.holder.c_str(), pointers_.data(),
                                            pointers_.size(), held_.data(), held_.size()});
  }
  ClaimView(const ClaimView&) = delete;

  [[nodiscard]] const dra_claim* get() const { return &claim_; }

 private:
  const dra_pair* pairs(const TextMap& map) {
    auto& array = pairs_.emplace_back();
    for (const auto& [key, value] : map) array.push_back({key.c_str(), value.c_str()});
    return array.data();
  }

  std::vector<std::vector<dra_pair>> pairs_;
  std::vector<dra_claimed_device> devices_;
  std::vector<const dra_claimed_device*> pointers_;
  std::vector<const char*> held_;
  dra_claim claim_{};
};

}  // namespace polydra::core
