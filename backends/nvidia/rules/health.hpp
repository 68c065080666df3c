// What Xids and a GPU's polled state mean for its health.
#pragma once

#include "nvidia/rules/offers.hpp"

namespace polydra::nvidia {

/// Healthy for an application's own fault, and for any other Xid that is only counted.
Health severity_of(std::uint64_t xid, const Settings& settings);
/// "Xid 48 (an uncorrectable memory error)"
std::string describe_xid(std::uint64_t xid);

/// An Xid that counts against a GPU until it is reset.
struct Fault {
  std::string gpu;
  std::uint64_t xid = 0;
  /// If it was confined to one GPU instance.
  std::optional<Placement> placement{};
  std::uint32_t profile = 0;
  /// These two are the GPU's worst state since, by whose end a reset is recognised.
  bool asked_for_recovery = false;
  std::uint64_t uncorrected_errors = 0;
};

Fault fault_for(const Gpu& gpu, std::uint64_t xid, std::uint32_t gpu_instance);

/// Notes the GPU's state in the fault, and returns whether that shows a reset since the Xid.
bool follow(Fault& fault, const Gpu& gpu);

struct Verdict {
  Health health = Health::healthy;
  std::string reason{};
};

/// `fabric_is_on_demand`: Fabric Manager leaves a GPU's registration open until the GPU is used.
Verdict judge(const Offer& offer, const std::vector<Fault>& faults, const Settings& settings,
              bool fabric_is_on_demand);

}  // namespace polydra::nvidia
