// The claims that NVIDIA's own DRA driver has prepared, from its checkpoint.
#pragma once

#include "nvidia/rules/offers.hpp"

namespace polydra::nvidia {

struct OldDevice {
  std::string name;
  std::string request{};
  std::vector<std::string> cdi_ids{};
  std::string gpu{};
  /// For a MIG device.
  std::optional<std::uint32_t> gpu_instance{};
  /// The checkpoint shows that the driver made the instance for this claim.
  bool was_made_on_demand = false;
  bool has_time_slice = false;
  bool admin = false;
  std::optional<std::string> share_id{};
};

struct OldClaims {
  /// By UID.
  std::map<std::string, std::vector<OldDevice>> adoptable{};
  /// Why the others are not.
  std::vector<std::string> refusals{};

  [[nodiscard]] bool has_time_slice(const std::string& gpu) const;
  [[nodiscard]] std::vector<OldDevice> devices_of(const std::string& holder) const {
    return adoptable.contains(holder) ? adoptable.at(holder) : std::vector<OldDevice>();
  }
};

/// Throws if the text is no such checkpoint.
OldClaims parse_checkpoint(const std::string& text, const std::string& boot_id);
OldClaims read_old_claims(const Host& host);

void adopt_claims(const OldClaims& claims, const Machine& machine, const Settings& settings,
                  AdoptionSink out);

}  // namespace polydra::nvidia
