// The one reader of what a pod asks for: its extended resources and its ResourceClaims.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "core/base/json.hpp"

namespace polydra::core {

/// An entry of a pod's spec.resourceClaims.
struct PodClaim {
  /// The name by which the pod's containers refer to it.
  std::string name{};
  /// The ResourceClaim. For an entry with a template, it is empty until the claim has been made.
  std::string claim_name{};
  std::string template_name{};
  bool operator==(const PodClaim&) const = default;
};

struct ContainerDevices {
  enum class Role { main, sidecar, init };
  struct ClaimUse {
    /// The name of a PodClaim.
    std::string name;
    /// Empty for all of the claim's requests.
    std::string request;
  };

  std::string name{};
  Role role = Role::main;
  /// A JSON pointer to the container in the pod.
  std::string path{};
  /// Its limit of each resource, or else its request. Nothing where that is not a whole number.
  std::map<std::string, std::optional<std::int64_t>> amounts{};
  std::vector<ClaimUse> claims{};

  /// 0 unless it asks for a whole number of the resource.
  [[nodiscard]] std::int64_t amount_of(const std::string& resource) const;
};

struct PodDevices {
  /// The names of requests, by the name of the container that uses them.
  using Requests = std::map<std::string, std::set<std::string>>;

  /// The main containers come first.
  std::vector<ContainerDevices> containers{};
  std::vector<PodClaim> claims{};
  /// The claim that the scheduler has made from the pod's extended resources, if any.
  std::string extended_claim{};
  Requests extended_requests{};

  /// Null if the pod has no entry of that name.
  [[nodiscard]] const PodClaim* find_claim(const std::string& name) const;
  /// By the name of the ResourceClaim. A container that uses all of a claim is left out of it.
  [[nodiscard]] std::map<std::string, Requests> requests_by_claim() const;
};

/// A field that the pod lacks, or that has the wrong type, reads as empty.
PodDevices read_pod_devices(const Json& pod);

}  // namespace polydra::core
