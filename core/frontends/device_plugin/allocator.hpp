#pragma once

#include <functional>

#include "core/base/clock.hpp"
#include "core/claims/claims.hpp"
#include "core/devices/inventory/snapshot.hpp"

namespace polydra::core {

struct PreferredAllocationRequest {
  std::set<std::string> available{};
  std::set<std::string> required{};
  std::size_t size = 0;
};

/// Scores a set of hardware ids. Higher is better, and negative means that they do not work
/// together.
using Affinity = std::function<std::int64_t(const std::vector<std::string>&)>;

/// The set with the highest affinity, then with the most free replicas, then on the fewest NUMA
/// nodes, then the first by name; none if no set works. It has at most one replica of a device.
/// Where there are too many to try, groups and neighbours come first.
std::vector<std::string> preferred_devices(const Snapshot& snapshot,
                                           const PreferredAllocationRequest& wanted,
                                           const Affinity& affinity, TimePoint deadline);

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
  Allocation allocate(const std::vector<std::string>& devices, Stage stage);

  [[nodiscard]] Holdings holdings() const { return claims_.holdings(); }

  /// The claims that DRA mode has prepared, of which the kubelet's device manager knows nothing.
  /// Never throws: a start refuses their devices in any case.
  [[nodiscard]] std::vector<Record> dra_claims() const;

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
