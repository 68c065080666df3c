// Which device and which counter goes into which slice.
#pragma once

#include "core/model/slice.hpp"

namespace polydra::core {

/// The API allows 128, but only 64 once any has a taint; a taint must not move devices around.
inline constexpr std::size_t devices_per_slice = 64;

enum class CounterLayout {
  dropped,
  /// Up to Kubernetes 1.34: in the same slice as the devices that consume them.
  with_devices,
  /// From 1.35: in slices that have no devices.
  own_slices,
};

struct Offer {
  SliceDevice device;
  bool secondary = false;
};

/// Slices with nothing but devices and counters. Where overlap cannot be expressed, only primary
/// devices are offered, since the others would look independent of them. `shortfalls` says so where
/// the API's limits are the cause.
std::vector<Slice> lay_out(std::vector<Offer> offers, const Amounts& totals, CounterLayout layout,
                           std::vector<std::string>& shortfalls);

}  // namespace polydra::core
