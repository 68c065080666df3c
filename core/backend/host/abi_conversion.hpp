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

template <class Owner, class Table>
Owner& owner_of(const Table* table) {
  return *static_cast<Owner*>(table->context);
}

dra_description_sink sink_into(Description& description);
dra_health_sink sink_into(HealthReports& reports);
dra_adoption_sink sink_into(std::vector<ClaimDevices>& holdings);
dra_reading_sink sink_into(std::vector<Reading>& readings);
dra_label_sink sink_into(TextMap& labels);

struct DeviceCollector {
  Scan scan{};
  /// Takes whatever is added when no device has been started, or one too many.
  Device discarded{};
  std::size_t started = 0;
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
  explicit ClaimView(const ClaimDevices& holding) {
    for (const auto& device : holding.devices) {
      const auto flags = (device.admin ? DRA_CLAIMED_ADMIN : 0) |
                         (holding.with_others.contains(device.name) ? DRA_CLAIMED_OTHERS_HOLD : 0);
      devices_.push_back({sizeof(dra_claimed_device), flags, device.hardware_id.c_str(),
                          device.name.c_str(), device.request.c_str(), device.share_id.c_str(),
                          pairs(device.parameters), device.parameters.size(), pairs(device.share),
                          device.share.size()});
    }
    for (const auto& device : devices_) pointers_.push_back(&device);
    claim_ = {sizeof claim_, static_cast<std::int32_t>(holding.mode), holding.holder.c_str(),
              pointers_.data(), pointers_.size()};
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
  dra_claim claim_{};
};

}  // namespace polydra::core
