// The causes that `why` looks for. Each function finds nothing where its cause does not apply.
#pragma once

#include "controller/kubectl/why/demand.hpp"

namespace polydra::controller::kubectl::why {

/// Claims, templates and classes that do not exist.
Findings missing_objects(const std::vector<ClaimView>& claims, const Demand& demand,
                         const Facts& facts);

/// Limits that neither a class nor a node offers.
Findings unserved_limits(const Demand& demand, const Facts& facts);

/// Fields that were in a claim's manifest, and that the API server has dropped.
Findings dropped_fields(const std::vector<ClaimView>& claims);

/// Opaque configuration that no driver of the claim reads.
Findings ignored_parameters(const std::vector<ClaimView>& claims, const Facts& facts);

/// Why the claims of a pod that exists have not been made.
Findings unmade_claims(const std::vector<ClaimView>& claims, const Demand& demand,
                       const Facts& facts);

/// For a finding that names no cause. A quota may still be refusing the claim for the pod's limits.
Finding doubted_for_quotas(Finding finding, const Demand& demand, const Facts& facts);

/// Why a workload has fewer pods than it wants.
Findings unmade_pods(const Facts& facts);

/// Requests that no device of the cluster matches, and selectors that fail on the `eligible` pools.
Findings unmatched_requests(const std::vector<const Request*>& requests,
                            const std::vector<const Pool*>& eligible, const Facts& facts);

/// Constraints whose attribute no matching device has.
Findings unknown_constraints(const Demand& demand, const Facts& facts);

/// Why no node has the devices, or that some node has. It always finds something.
Findings placement(const Demand& demand, const Facts& facts);

/// Why a pod that has a node does not run.
Findings failed_start(const std::vector<ClaimView>& claims, const Facts& facts);

/// The devices that the pod has been given, and that are not healthy or are cordoned.
Findings faulty_devices(const std::vector<ClaimView>& claims, const Facts& facts);

}  // namespace polydra::controller::kubectl::why
