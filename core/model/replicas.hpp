// Where nothing can allocate shares of a device, the device is offered as several replicas, each of
// which stands for one share. That is so in device-plugin mode, and without consumable capacity.
#pragma once

#include <optional>
#include <set>

#include "core/base/replica_names.hpp"
#include "core/model/device.hpp"

namespace polydra::core {

/// The capacity that counts the shares of a device which the setting `shares` applies to.
inline constexpr const char* shares_capacity = "shares";
/// The attribute with a shared device's name, by which a constraint can tell the devices apart.
inline constexpr const char* device_attribute = "polydra.dev/device";
/// The attribute with a replica's number. Replicas with the same number are of different devices.
inline constexpr const char* replica_attribute = "polydra.dev/replica";

/// How claims hold one device, apart from admin access.
struct Holding {
  bool whole = false;
  /// Through consumable capacity.
  bool in_shares = false;
  std::set<std::string> replicas{};
};

/// By device name. There is an entry for each device that a claim holds in any way.
using Holdings = std::map<std::string, Holding>;

/// The replicas to offer in place of the device; none to offer the device itself. A device keeps
/// the form in which it is held, since otherwise its holders would be counted by no one.
std::set<std::string> replicas_to_offer(const Device& device, bool can_allocate_shares,
                                        const Holdings& holdings);

}  // namespace polydra::core
