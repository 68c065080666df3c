// The objects of resource.k8s.io that the controller watches.
#pragma once

#include "controller/objects/meta.hpp"
#include "controller/objects/resources.hpp"

namespace polydra::controller {

struct DeviceTaint {
  std::string key;
  std::string value;
  std::string effect;
  std::optional<std::time_t> added{};
  bool operator==(const DeviceTaint&) const = default;
};

DeviceTaint parse_device_taint(const Json& taint);

struct DeviceAttribute {
  enum class Type { string, integer, boolean, version };
  Type type = Type::string;
  std::string text{};
  bool operator==(const DeviceAttribute&) const = default;
};

struct PublishedDevice {
  std::string name;
  /// By the name as it was published, with or without a domain.
  std::map<std::string, DeviceAttribute> attributes{};
  TextMap capacities{};
  std::vector<DeviceTaint> taints{};
  /// allowMultipleAllocations
  bool shareable = false;
  bool operator==(const PublishedDevice&) const = default;
};

/// An item of a slice's spec.devices without the wrapper that v1beta1 has.
const Json& device_body(const Json& device);
PublishedDevice parse_published_device(const Json& device);

/// A ResourceSlice of any driver, the same in every API version.
struct DeviceSlice {
  std::string driver;
  std::string pool;
  std::int64_t generation = 0;
  /// Empty unless all of its devices are on one node.
  std::string node_name{};
  std::vector<PublishedDevice> devices{};

  static Watched watched() { return {resources::slices}; }
  static std::optional<DeviceSlice> parse(const Json& object);
  bool operator==(const DeviceSlice&) const = default;
};

struct DeviceToleration {
  std::string key{};
  /// Nothing for the operator Exists.
  std::optional<std::string> value{};
  std::string effect{};
  std::optional<std::int64_t> seconds{};

  [[nodiscard]] bool tolerates(const DeviceTaint& taint) const;
  bool operator==(const DeviceToleration&) const = default;
};

DeviceToleration parse_toleration(const Json& toleration);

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
