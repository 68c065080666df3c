#pragma once

#include <polydra/backend.h>

#include "core/model/claim_devices.hpp"

namespace polydra::core {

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
