#pragma once

#include "core/claims/claims.hpp"
#include "core/frontends/device_plugin/preference.hpp"

namespace polydra::core {

/// What a container gets: edits that any runtime takes, or else CDI ids.
struct Allocation {
  Edits edits{};
  std::vector<std::string> cdi_ids{};
};

/// A device plugin's work, in terms of claims. The kubelet allocates for all of a pod's containers
/// at once, perhaps the same devices twice, so nothing is held or prepared until a container
/// starts.
class Allocator {
 public:
  Allocator(const DriverContext& context, Claims& claims) : context_(context), claims_(claims) {}

  /// Empty leaves the choice to the kubelet.
  std::vector<std::string> prefer(const PreferredAllocationRequest& request);

  /// No side effects. Throws if these devices cannot be had together.
  Allocation allocate(const std::vector<std::string>& devices);

  /// Prepares the devices, unless that was done for this pod. Returns what the kubelet kept of the
  /// allocation, if that can be read.
  std::optional<std::string> start(const std::string& resource,
                                   const std::vector<std::string>& devices, TimePoint deadline);

 private:
  void release_earlier_holders(const Claim& claim, TimePoint deadline);

  const DriverContext& context_;
  Claims& claims_;
};

}  // namespace polydra::core
