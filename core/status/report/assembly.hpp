// Builds a driver's part of the node report from its devices and claim records.
#pragma once

#include "core/claims/prepare/claim_service.hpp"
#include "core/claims/store/record.hpp"
#include "core/devices/inventory/snapshot.hpp"
#include "core/model/claim.hpp"
#include "core/status/report/report.hpp"

namespace polydra::core {

struct DriverFacts {
  std::string backend;
  std::string driver;
  /// The device plugin's resource name, for devices that have none of their own.
  std::string resource_name;
  const Snapshot& snapshot;
  const std::vector<Record>& records;
  /// The kubelet's pod resources, of all drivers; empty if the kubelet could not be asked.
  const std::vector<Assignment>& assignments;
  const std::vector<Reading>& readings;
  /// The current users of each claim. A claim that is missing here falls back to its record's pods.
  UsersByClaim users{};
};

/// Returns the direct holders of each device, by device name. Overlaps are not considered.
std::map<std::string, std::vector<Holder>> holders_of(const DriverFacts& facts);

/// Appends the driver's devices and claims.
void add_driver(NodeReport& report, const DriverFacts& facts);

/// Adds the failed prepares and cleanups, which only a running agent knows. Call it after
/// add_driver. `cleanups` maps a claim's UID to its error.
void add_failures(NodeReport& report, const DriverFacts& facts,
                  const std::vector<Failure>& failures, const TextMap& cleanups);

}  // namespace polydra::core
