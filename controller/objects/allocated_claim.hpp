#pragma once

#include "controller/objects/meta.hpp"
#include "controller/objects/resources.hpp"

namespace polydra::controller {

struct DeviceToleration {
  std::string key{};
  /// Nothing for the operator Exists.
  std::optional<std::string> value{};
  std::string effect{};
  std::optional<std::int64_t> seconds{};
  bool operator==(const DeviceToleration&) const = default;
};

struct AllocatedDevice {
  std::string request;
  std::string driver;
  std::string pool;
  std::string name;
  std::vector<DeviceToleration> tolerations{};
  bool operator==(const AllocatedDevice&) const = default;
};

/// A ResourceClaim of any driver that has devices.
struct AllocatedClaim {
  /// Only the fields that identify the claim.
  Meta meta;
  std::vector<AllocatedDevice> devices{};
  /// The names of the pods that it is reserved for, by UID.
  TextMap pods{};
  /// It is reserved for something that stands for many pods, such as a PodGroup.
  bool reserved_for_group = false;
  /// The UID of the pod that controls it, if it is also reserved for that pod.
  std::string controlling_pod{};

  static Watched watched();
  static std::optional<AllocatedClaim> parse(const Json& object);
  bool operator==(const AllocatedClaim&) const = default;
};

}  // namespace polydra::controller
