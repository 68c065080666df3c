// How many TPU chips a pod wants on its host, and which of GKE's machines make its slice.
#pragma once

#include "controller/node_pools/design/workload.hpp"
#include "controller/node_pools/settings.hpp"
#include "controller/runtime/lookup.hpp"

namespace polydra::controller::pools {

struct Chips {
  std::int64_t count = 0;
  /// All that the host has, of which there must be `count` or more.
  bool all = false;
  bool operator==(const Chips&) const = default;
};

struct ChipRequest {
  /// Any of them would do, and the first is best. Empty if the pod wants no TPUs.
  std::vector<Chips> choices{};
  bool through_dra = false;
};

ChipRequest chip_request_of(const WaitingPod& pod, const Lookup& lookup,
                            const NodePoolSettings& settings);

struct Placement {
  /// Of a COMPACT placement.
  std::string topology{};
  /// A workload policy of Compute Engine.
  std::string policy{};
};

/// The name by which Google's TPU provisioner looks for a topology's workload policy.
inline std::string usual_policy(const std::string& topology) {
  return "tpu-provisioner-" + topology;
}

struct Machines {
  std::string type;
  std::int64_t count = 0;
  Placement placement{};
};

/// `pods_at_once` settles a claim for all chips where two sizes of host make the slice; 0 if it is
/// not known. Throws if there are no such machines.
Machines machines_for(const std::string& accelerator, const std::string& topology,
                      const ChipRequest& wanted, std::int64_t pods_at_once);

}  // namespace polydra::controller::pools
