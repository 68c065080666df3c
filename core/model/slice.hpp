#pragma once

#include "core/kube/device_states.hpp"
#include "core/model/device.hpp"

namespace polydra::core {

struct Taint {
  std::string key;
  std::string effect;
  /// Set by the server. Toleration timers run from it, so it is carried over but not compared.
  std::string time_added{};
  std::string value{};
  bool operator==(const Taint& other) const {
    return key == other.key && value == other.value && effect == other.effect;
  }
};

/// The taint's value for a device that is gone, and whose attributes are only the last known.
inline constexpr const char* vanished_taint_value = "vanished";

struct SliceDevice {
  std::string name;
  std::map<std::string, Attribute> attributes{};
  Amounts capacities{};
  std::vector<Taint> taints{};
  bool shareable = false;
  Amounts consumes{};
  RequestPolicies policies{};
  bool operator==(const SliceDevice&) const = default;
};

struct Pool {
  std::string name{};
  std::int64_t generation = 0;
  std::int64_t slice_count = 0;
  bool operator==(const Pool&) const = default;
};

/// A ResourceSlice of this node, the same in every API version.
struct Slice {
  std::string name{};
  std::string uid{};
  std::string resource_version{};
  /// Whether Polydra made it, and not another driver of the same name.
  bool ours = true;
  Pool pool{};
  std::vector<SliceDevice> devices{};
  Amounts counters{};
  std::vector<DeviceState> states{};
};

}  // namespace polydra::core
