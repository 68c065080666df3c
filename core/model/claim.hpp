#pragma once

#include <compare>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/config/values.hpp"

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
  /// Nothing if the parameters are not a JSON object. A nested object has an entry, and so has each
  /// of its members, by a dotted name.
  std::optional<std::map<std::string, GivenValue>> parameters{};
};

/// A ResourceClaim, as far as a node cares.
struct Claim {
  ClaimRef ref;
  bool allocated = false;
  std::vector<AllocatedDevice> devices{};
  std::vector<OpaqueConfig> configs{};
  std::vector<std::string> pods{};
  /// The requests with allocationMode All, named as in `devices`.
  std::set<std::string> requests_for_all{};
  /// What its pod calls it, if it was made from a ResourceClaimTemplate.
  std::string pod_claim_name{};
};

/// One device of one container, as the kubelet's pod-resources API lists it.
struct Assignment {
  /// A DRA driver's name, or a device plugin's resource name.
  std::string provider;
  std::string device;
  std::string namespace_name{};
  std::string pod{};
  std::string container{};
  /// Empty for a device plugin's device.
  std::string claim{};
  // NOLINTNEXTLINE(modernize-use-nullptr): it takes the generated comparison with 0 for a pointer.
  auto operator<=>(const Assignment&) const = default;
};

/// One answer of the kubelet's pod-resources API.
struct PodListing {
  std::vector<Assignment> assignments{};
  /// Every pod of the node, with or without devices: names by namespace.
  std::map<std::string, std::set<std::string>> pods{};
  bool operator==(const PodListing&) const = default;
};

/// The requests of one claim that a pod's containers name. One that is not listed has them all.
using RequestsByContainer = std::map<std::string, std::set<std::string>>;
/// The pods that use a claim now, by name.
using ClaimUsers = std::map<std::string, RequestsByContainer>;
/// By the claim's UID.
using UsersByClaim = std::map<std::string, ClaimUsers>;

}  // namespace polydra::core
