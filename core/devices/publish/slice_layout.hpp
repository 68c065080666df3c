// Decides which ResourceSlice each device and each shared counter goes into.
#pragma once

#include "core/model/slice.hpp"

namespace polydra::core {

/// The API allows 128, but only 64 if any has a taint. Adding a taint must not move devices.
inline constexpr std::size_t devices_per_slice = 64;

enum class CounterLayout {
  /// The API server drops counters, because the feature gate DRAPartitionableDevices is off.
  dropped,
  /// Up to Kubernetes 1.34, counters are in the same slice as the devices that consume them.
  with_devices,
  /// From 1.35, counters are in slices that have no devices.
  own_slices,
};

struct CandidateDevice {
  SliceDevice device;
  bool secondary = false;
};

/// Returns slices with only their devices and counters filled in. Where counters cannot express an
/// overlap, secondary devices are left out, since they would look independent of the primary ones.
/// If the API's limits are the cause, a warning is added.
std::vector<Slice> pack_into_slices(std::vector<CandidateDevice> candidates, const Amounts& totals,
                                    CounterLayout layout, std::vector<std::string>& warnings);

}  // namespace polydra::core
