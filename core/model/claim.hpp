#pragma once

#include "core/config/options.hpp"

namespace polydra::core {

struct ClaimRef {
  std::string uid;
  std::string namespace_name{};
  std::string name{};

  /// "namespace/name", or the UID where the name is not known.
  [[nodiscard]] std::string label() const {
    return name.empty() ? uid : namespace_name + "/" + name;
  }
  bool operator==(const ClaimRef&) const = default;
};

struct AllocatedDevice {
  /// "main", or "main/sub" for one of several alternatives.
  std::string request;
  std::string driver;
  std::string pool;
  std::string device;
  bool admin = false;
  std::string share_id{};
  TextMap share{};
};

struct OpaqueConfig {
  bool from_class = false;
  /// The requests that it applies to; empty for all of them.
  std::vector<std::string> requests{};
  std::string driver{};
  /// Nothing if the parameters are not a JSON object.
  std::optional<std::map<std::string, GivenValue>> parameters{};
};

/// A ResourceClaim, as far as a node cares.
struct Claim {
  ClaimRef ref;
  bool allocated = false;
  std::vector<AllocatedDevice> devices{};
  std::vector<OpaqueConfig> configs{};
  std::vector<std::string> pods{};
};

}  // namespace polydra::core
